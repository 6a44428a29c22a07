// The part of OmegaConf's `${...}` that depends on nothing outside the file.

#include <algorithm>
#include <optional>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

#include "frontends/configs/document.h"

namespace reprise::configs {
namespace {

using nlohmann::json;

/// A value, after everything that holds it from the root down.
using Place = std::vector<const json*>;

/// The first dot of a path stands for the mapping that holds `place`, and each further one for the
/// next outside it.
std::optional<Place> follow(absl::string_view path, Place place) {
  size_t dots = path.find_first_not_of('.');
  if (dots >= place.size()) return std::nullopt;
  place.resize(dots == 0 ? 1 : place.size() - dots);
  for (absl::string_view key :
       absl::StrSplit(path.substr(dots), absl::ByAnyChar(".[]"), absl::SkipEmpty())) {
    const json& holder = *place.back();
    if (auto found = holder.find(std::string(key)); found != holder.end()) {
      place.push_back(&*found);
    } else if (size_t i = 0; holder.is_array() && absl::SimpleAtoi(key, &i) && i < holder.size()) {
      place.push_back(&holder[i]);
    } else {
      return std::nullopt;
    }
  }
  return place;
}

class Interpolator {
 public:
  bool isExhausted() const { return spent_bytes_ > kMaxTreeBytes; }

  json expand(const Place& place) {
    const json& value = *place.back();
    const auto* text = value.get_ptr<const std::string*>();
    spent_bytes_ += kValueBytes + (text ? std::ssize(*text) : 0);
    if (isExhausted()) return nullptr;

    active_.push_back(&value);
    json result = text                    ? evaluate(*text, place).value_or(value)
                  : value.is_structured() ? expandEach(place)
                                          : value;
    active_.pop_back();
    return result;
  }

 private:
  json expandEach(Place place) {
    const json& holder = *place.back();
    json result(holder.type());
    place.emplace_back();
    for (const auto& [key, entry] : holder.items()) {
      if (isExhausted()) break;
      spent_bytes_ += std::ssize(key);
      place.back() = &entry;
      (holder.is_array() ? result.emplace_back() : result[key]) = expand(place);
    }
    return result;
  }

  std::optional<json> evaluate(absl::string_view text, const Place& place) {
    if (!absl::ConsumePrefix(&text, "${") || !absl::ConsumeSuffix(&text, "}")) return std::nullopt;
    text = absl::StripAsciiWhitespace(text);
    return absl::ConsumePrefix(&text, "multiply:") ? multiply(text, place) : refer(text, place);
  }

  std::optional<json> refer(absl::string_view path, const Place& place) {
    std::optional<Place> target = follow(path, place);
    if (!target || active_.size() > kMaxDepth || std::ranges::count(active_, target->back()) > 0) {
      return std::nullopt;
    }
    return expand(*target);
  }

  /// NeMo's resolver. Each factor is a number or a reference to one.
  std::optional<json> multiply(absl::string_view factors, const Place& place) {
    double product = 1;
    for (absl::string_view text : absl::StrSplit(factors, ',')) {
      double factor = 0;
      if (text = absl::StripAsciiWhitespace(text); !absl::SimpleAtod(text, &factor)) {
        if (!absl::ConsumePrefix(&text, "${") || !absl::ConsumeSuffix(&text, "}")) return {};
        json value = refer(text, place).value_or(nullptr);
        if (!value.is_number()) return std::nullopt;
        factor = value.get<double>();
      }
      product *= factor;
    }
    return json(product);
  }

  /// The values that are being expanded, to which a reference would be a cycle.
  std::vector<const json*> active_;
  int64_t spent_bytes_ = 0;
};

}  // namespace

absl::StatusOr<json> interpolate(const json& root, const std::string& file_name) {
  Interpolator interpolator;
  json result = interpolator.expand({&root});
  if (interpolator.isExhausted()) return expandsTooFar(file_name);
  return succeedWith(std::move(result));
}

}  // namespace reprise::configs
