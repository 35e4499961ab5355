#pragma once

#include <functional>

namespace sl {

// Long work calls this on the calling thread, several times a second, with the number of items
// done so far. It throws to cancel; only the bindings know that Python is behind it.
using Poll = std::function<void(double done)>;

}  // namespace sl
