// The dual simplex method with Bland's rule, in integers.
//
// With the box scaled to (0, 1)^d, the open bounds become [ε, 1 − ε] for an infinitesimal ε. Row i
// of the tableau reads D·s[basic[i]] + Σⱼ T[i][j]·sⱼ + T[i][d] = 0, where D > 0 and each other sⱼ
// sits at one of its bounds.
#include "cpu/regions/simplex.h"

#include <algorithm>

#include "cpu/regions/integer.h"

namespace sl::cpu {
namespace {

enum class Place : uint8_t { kLow, kHigh, kBasic };

class Tableau {
 public:
  Tableau(const Space& space, std::span<const int> planes) : d_(space.d), place_(space.d) {
    std::vector<double> corners(space.low, space.low + d_);
    corners.insert(corners.end(), space.high, space.high + d_);
    corners.push_back(1);
    IntegerRow box = integers(corners);
    for (int j = 0; j < d_; ++j) box[d_ + j] -= box[j];
    for (const int plane : planes) {
      IntegerRow row = integers(space.plane(plane));
      row[d_] = row[d_] * box.back();
      for (int j = 0; j < d_; ++j) {
        row[d_] += row[j] * box[j];
        row[j] = row[j] * box[d_ + j];
      }
      rows_.push_back(std::move(row));
    }
    basic_.resize(rows_.size());
    for (size_t i = 0; i < rows_.size(); ++i) {
      int column = 0;
      while (rows_[i][column].sign() == 0) ++column;
      pivot(i, column);
    }
  }

  bool is_feasible(const Pulse& pulse) {
    while (!pulse.cancelled()) {
      size_t worst = rows_.size();
      Place bound = Place::kBasic;
      for (size_t i = 0; i < rows_.size(); ++i) {
        if (worst < rows_.size() && basic_[worst] < basic_[i]) continue;
        if (const Place broken = broken_bound(rows_[i]); broken != Place::kBasic) {
          worst = i;
          bound = broken;
        }
      }
      if (worst == rows_.size()) return true;

      // Raising sⱼ lowers the basic variable if T[j] > 0, and sⱼ can only leave its own bound.
      const auto helps = [&](int j) {
        const int sign = rows_[worst][j].sign();
        return place_[j] != Place::kBasic && sign == (place_[j] == bound ? -1 : 1);
      };
      int column = 0;
      while (column < d_ && !helps(column)) ++column;
      if (column == d_) return false;
      place_[basic_[worst]] = bound;
      pivot(worst, column);
    }
    return false;
  }

 private:
  // The bound that this row's basic variable is past, or kBasic.
  Place broken_bound(const IntegerRow& row) const {
    Integer constant;  // D·s = constant + epsilons·ε
    Integer epsilons;
    constant -= row[d_];
    for (int j = 0; j < d_; ++j) {
      if (place_[j] == Place::kLow) epsilons -= row[j];
      if (place_[j] == Place::kHigh) epsilons += row[j], constant -= row[j];
    }
    const auto sign = [&] { return constant.sign() != 0 ? constant.sign() : epsilons.sign(); };
    epsilons -= divisor_;
    if (sign() < 0) return Place::kLow;
    epsilons += divisor_;
    epsilons += divisor_;
    constant -= divisor_;
    return sign() > 0 ? Place::kHigh : Place::kBasic;
  }

  // Edmonds's integer pivoting: every entry is a minor, so each division is exact.
  void pivot(size_t index, int column) {
    IntegerRow& chosen = rows_[index];
    if (chosen[column].sign() < 0) std::ranges::for_each(chosen, &Integer::negate);
    for (IntegerRow& row : rows_) {
      if (&row == &chosen) continue;
      const Integer multiple = row[column];
      for (int j = 0; j <= d_; ++j) {
        row[j] = cross(row[j], chosen[column], multiple, chosen[j]);
        row[j].divide_exactly(divisor_);
      }
    }
    divisor_ = chosen[column];
    basic_[index] = column;
    place_[column] = Place::kBasic;
  }

  int d_;
  std::vector<IntegerRow> rows_;
  std::vector<int> basic_;
  std::vector<Place> place_;
  Integer divisor_{1};
};

}  // namespace

bool meets_box_exactly(const Space& space, std::span<const int> planes, const Pulse& pulse) {
  return Tableau(space, planes).is_feasible(pulse);
}

}  // namespace sl::cpu
