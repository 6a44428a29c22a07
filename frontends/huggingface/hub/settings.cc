#include "frontends/huggingface/hub/settings.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <initializer_list>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "support/byte_size.h"
#include "support/file.h"
#include "support/status.h"
#include "support/text.h"

namespace reprise::huggingface::hub {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMaxTokenBytes = 16 * kKibibyte;
constexpr int kMostSeconds = 3600;

using Names = std::initializer_list<const char*>;

/// The first of the variables that is not empty.
std::string variable(Names names, const std::string& fallback = "") {
  for (const char* name : names) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0') return value;
  }
  return fallback;
}

bool isOn(Names names) {
  const std::string value = absl::AsciiStrToLower(variable(names));
  return value == "1" || value == "on" || value == "true" || value == "yes";
}

int secondsVariable(const char* name, int fallback) {
  double seconds = 0;
  if (!absl::SimpleAtod(variable({name}), &seconds) || !(seconds >= 1)) return fallback;
  return static_cast<int>(std::min<double>(seconds, kMostSeconds));
}

/// A variable that was set in a Dockerfile or a .env file still has its tilde.
fs::path pathVariable(Names names, const fs::path& fallback) {
  std::string path = variable(names, fallback);
  if (path == "~" || path.starts_with("~/")) {
    const passwd* user = getpwuid(getuid());
    path.replace(0, 1, variable({"HOME"}, user != nullptr ? user->pw_dir : "~"));
  }
  return path;
}

absl::StatusOr<std::string> readToken(const fs::path& home) {
  if (isOn({"HF_HUB_DISABLE_IMPLICIT_TOKEN"})) return "";
  std::string source = "HF_TOKEN";
  std::string token = variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
  if (token.empty()) {
    // In a shared HF_HOME, the file may be another user's.
    source = pathVariable({"HF_TOKEN_PATH"}, home / "token");
    token = readFile(source, kMaxTokenBytes).value_or("");
  }
  if (token.starts_with(kUtf8ByteOrderMark)) token.erase(0, kUtf8ByteOrderMark.size());
  absl::StripAsciiWhitespace(&token);
  if (!std::ranges::all_of(token, absl::ascii_isgraph)) {
    return badInput("%s must hold one token and nothing else; set it again", source);
  }
  return token;
}

}  // namespace

absl::StatusOr<Settings> readSettings() {
  const fs::path home =
      pathVariable({"HF_HOME"}, pathVariable({"XDG_CACHE_HOME"}, "~/.cache") / "huggingface");
  const fs::path cache = pathVariable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, home / "hub");
  std::error_code error;
  Settings settings{
      .cache = fs::absolute(cache, error),
      .endpoint = variable({"HF_ENDPOINT"}, "https://huggingface.co"),
      .ca_file = variable({"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}),
      .ca_folder = variable({"SSL_CERT_DIR"}),
      .answer_seconds = secondsVariable("HF_HUB_ETAG_TIMEOUT", 10),
      .stall_seconds = secondsVariable("HF_HUB_DOWNLOAD_TIMEOUT", 30),
      .is_offline = isOn({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}),
      .shows_progress = !isOn({"HF_HUB_DISABLE_PROGRESS_BARS"}),
  };
  if (error) return badInput("cannot resolve %s: %s", cache.string(), error.message());
  while (settings.endpoint.ends_with('/')) settings.endpoint.pop_back();
  if (!settings.is_offline) {
    ASSIGN_OR_RETURN(settings.token, readToken(home));
  }
  return settings;
}

}  // namespace reprise::huggingface::hub
