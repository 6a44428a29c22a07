// Joins object files into a shared object, with LLD in this process.
#pragma once

#include <map>
#include <string>

#include "absl/status/statusor.h"

namespace reprise::cpu {

/// `objects` holds the contents of ELF files by name. Each key of `aliases` is exported as another
/// name of the symbol that it maps to.
absl::StatusOr<std::string> linkSharedObject(const std::map<std::string, std::string>& objects,
                                             const std::map<std::string, std::string>& aliases);

}  // namespace reprise::cpu
