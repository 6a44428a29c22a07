// HTTP requests over libcurl, which also reads the variables that name proxies.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "frontends/huggingface/hub/settings.h"

namespace reprise::huggingface::hub {

struct Response {
  /// Takes a name in lower case. Empty if the header is absent.
  [[nodiscard]] std::string header(const std::string& name) const;

  int status = 0;
  std::map<std::string, std::string> headers;
  /// The absolute URL of a redirect, or else empty.
  std::string redirect;
};

struct Request {
  std::string url;
  /// Takes each piece of a successful response's body. Without it, the request is a HEAD.
  std::function<absl::Status(const Response&, std::string_view)> on_body;
  /// Sees each redirect, and says whether to follow it. Without it, all are followed.
  std::function<bool(const Response&)> on_redirect;
  /// Asks for the body from here on. A server that complies answers 206.
  int64_t first_byte = 0;
};

/// Percent-encodes one segment of a URL's path.
std::string escapeSegment(std::string_view segment);

/// Keeps connections open between requests. Only the endpoint's own scheme, host and port are ever
/// sent the token.
class HttpClient {
 public:
  static absl::StatusOr<HttpClient> create(const Settings& settings);

  /// The endpoint as messages may show it, with no password.
  [[nodiscard]] const std::string& origin() const { return origin_; }

  /// Any HTTP status counts as a response. A connection that cannot be made is
  /// `FailedPrecondition`; one that breaks or stalls is `Unavailable`, and worth another try.
  absl::StatusOr<Response> send(const Request& request);

 private:
  using Handle = std::unique_ptr<void, void (*)(void*)>;

  HttpClient(Settings settings, std::string origin, Handle handle);

  absl::StatusOr<Response> sendOnce(const std::string& url, const Request& request);

  Settings settings_;
  std::string origin_;
  Handle handle_;
};

}  // namespace reprise::huggingface::hub
