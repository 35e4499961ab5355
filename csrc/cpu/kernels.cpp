// Compiled once for each instruction set, with SL_ISA as its name.
#include "cpu/kernels.h"

#include "cpu/crossings.h"
#include "cpu/dense.h"
#include "cpu/score.h"
#include "cpu/signs.h"

namespace sl::cpu::SL_ISA {

const Kernels kernels = {SL_ISA_NAME, dense_bytes, train_dense, score_bytes,
                         score,       take_signs,  may_cut,     crossings};

}  // namespace sl::cpu::SL_ISA
