#include "frontends/huggingface/hub/http.h"

#include <curl/curl.h>

#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "support/status.h"

namespace reprise::huggingface::hub {
namespace {

constexpr int kMaxRedirects = 10;
constexpr size_t kMaxHeaders = 256;

using CurlText = std::unique_ptr<char, decltype(&curl_free)>;

/// "https://host" or "http://host:8080"; empty for a URL that is not of HTTP.
std::string originOf(const std::string& text) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> url(curl_url(), curl_url_cleanup);
  if (curl_url_set(url.get(), CURLUPART_URL, text.c_str(), 0) != CURLUE_OK) return "";
  const auto part = [&](CURLUPart which) {
    char* value = nullptr;
    curl_url_get(url.get(), which, &value, CURLU_NO_DEFAULT_PORT);
    const CurlText owner(value, curl_free);
    return absl::AsciiStrToLower(value != nullptr ? value : "");
  };
  const std::string scheme = part(CURLUPART_SCHEME);
  const std::string port = part(CURLUPART_PORT);
  if (scheme != "http" && scheme != "https") return "";
  return absl::StrCat(scheme, "://", part(CURLUPART_HOST), port.empty() ? "" : ":", port);
}

/// The state of one exchange, for libcurl's callbacks.
struct Exchange {
  CURL* handle;
  const Request& request;
  Response response;
  absl::Status body_status;
};

size_t takeHeader(char* data, size_t, size_t count, void* context) {
  auto& exchange = *static_cast<Exchange*>(context);
  Response& response = exchange.response;
  const std::string line(data, count);
  if (line.starts_with("HTTP/")) {
    // A proxy's answer, or an interim one, may have come first.
    long status = 0;
    curl_easy_getinfo(exchange.handle, CURLINFO_RESPONSE_CODE, &status);
    response = {.status = static_cast<int>(status)};
  } else if (response.headers.size() < kMaxHeaders) {
    const std::pair<std::string, std::string> field = absl::StrSplit(line, absl::MaxSplits(':', 1));
    response.headers.emplace(absl::AsciiStrToLower(field.first),
                             absl::StripAsciiWhitespace(field.second));
  }
  return count;
}

size_t takeBody(char* data, size_t, size_t count, void* context) {
  auto& exchange = *static_cast<Exchange*>(context);
  if (exchange.response.status / 100 != 2) return count;
  exchange.body_status = exchange.request.on_body(exchange.response, {data, count});
  return exchange.body_status.ok() ? count : 0;
}

absl::Status describeFailure(CURLcode code, const std::string& origin, const char* detail) {
  const std::string reason = *detail != '\0' ? detail : curl_easy_strerror(code);
  switch (code) {
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
      return unfitMachine("cannot reach %s (%s); check the network, https_proxy and HF_ENDPOINT",
                          origin, reason);
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      return unfitMachine("cannot trust %s (%s); name the right certificates in SSL_CERT_FILE",
                          origin, reason);
    default:
      return absl::UnavailableError(
          absl::StrFormat("the connection to %s failed (%s)", origin, reason));
  }
}

}  // namespace

std::string Response::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found != headers.end() ? found->second : "";
}

std::string escapeSegment(std::string_view segment) {
  const CurlText escaped(
      curl_easy_escape(nullptr, segment.data(), static_cast<int>(segment.size())), curl_free);
  return escaped ? escaped.get() : "";
}

HttpClient::HttpClient(Settings settings, std::string origin, Handle handle)
    : settings_(std::move(settings)), origin_(std::move(origin)), handle_(std::move(handle)) {}

absl::StatusOr<HttpClient> HttpClient::create(const Settings& settings) {
  Handle handle(curl_easy_init(), curl_easy_cleanup);
  if (!handle) return runFailure("cannot start libcurl");
  std::string origin = originOf(settings.endpoint);
  if (origin.empty()) return badInput("HF_ENDPOINT must be a URL that begins https:// or http://");
  return HttpClient(settings, std::move(origin), std::move(handle));
}

// libcurl could follow redirects itself, but its older releases leak the token to other ports.
absl::StatusOr<Response> HttpClient::send(const Request& request) {
  std::string url = request.url;
  for (int redirects = 0; redirects <= kMaxRedirects; ++redirects) {
    ASSIGN_OR_RETURN(Response response, sendOnce(url, request));
    if (response.redirect.empty() || (request.on_redirect && !request.on_redirect(response))) {
      return response;
    }
    url = response.redirect;
    if (!originOf(url).starts_with(origin_.starts_with("https") ? "https" : "http")) {
      return runFailure("%s redirects to a URL that is not HTTPS", origin_);
    }
  }
  return runFailure("%s redirects more than %d times", origin_, kMaxRedirects);
}

absl::StatusOr<Response> HttpClient::sendOnce(const std::string& url, const Request& request) {
  CURL* const handle = handle_.get();
  Exchange exchange{.handle = handle, .request = request};
  std::array<char, CURL_ERROR_SIZE> detail = {};
  const auto set_text = [&](CURLoption option, const std::string& text) {
    if (!text.empty()) curl_easy_setopt(handle, option, text.c_str());
  };
  set_text(CURLOPT_URL, url);
  set_text(CURLOPT_USERAGENT, "reprise/" REPRISE_VERSION);
  set_text(CURLOPT_CAINFO, settings_.ca_file);
  set_text(CURLOPT_CAPATH, settings_.ca_folder);
  if (request.first_byte > 0) set_text(CURLOPT_RANGE, absl::StrCat(request.first_byte, "-"));
  if (!settings_.token.empty() && originOf(url) == origin_) {
    set_text(CURLOPT_XOAUTH2_BEARER, settings_.token);
    curl_easy_setopt(handle, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
  }
  curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, detail.data());
  curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, long{settings_.answer_seconds});
  curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, takeHeader);
  curl_easy_setopt(handle, CURLOPT_HEADERDATA, &exchange);
  if (request.on_body) {
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, takeBody);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, &exchange);
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, long{settings_.stall_seconds});
  } else {
    curl_easy_setopt(handle, CURLOPT_NOBODY, 1L);
    curl_easy_setopt(handle, CURLOPT_TIMEOUT, long{settings_.answer_seconds});
  }

  const CURLcode code = curl_easy_perform(handle);
  char* redirect = nullptr;
  curl_easy_getinfo(handle, CURLINFO_REDIRECT_URL, &redirect);
  if (redirect != nullptr) exchange.response.redirect = redirect;
  curl_easy_reset(handle);
  RETURN_IF_ERROR(exchange.body_status);
  if (code != CURLE_OK) return describeFailure(code, originOf(url), detail.data());
  return std::move(exchange.response);
}

}  // namespace reprise::huggingface::hub
