#include "frontends/huggingface/hub/remote.h"

#include <chrono>
#include <thread>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "frontends/huggingface/hub/cache.h"
#include "support/status.h"
#include "support/text.h"

namespace reprise::huggingface::hub {
namespace {

constexpr std::chrono::milliseconds kFirstPause(250);

enum HttpStatus {
  kOk = 200,
  kPartialContent = 206,
  kUnauthorized = 401,
  kForbidden = 403,
  kNotFound = 404,
  kRequestTimeout = 408,
  kRangeNotSatisfiable = 416,
  kTooManyRequests = 429,
  kServerError = 500,
};

/// Turns `W/"abc"` into `abc`.
std::string bareEtag(std::string etag) {
  if (etag.starts_with("W/")) etag.erase(0, 2);
  std::erase(etag, '"');
  return etag;
}

std::optional<int64_t> parseLength(const std::string& text) {
  int64_t bytes = 0;
  if (!absl::SimpleAtoi(text, &bytes) || bytes < 0) return std::nullopt;
  return bytes;
}

}  // namespace

bool Retries::allow(const absl::Status& failure) {
  if (!absl::IsUnavailable(failure) || failures_ == count_) return false;
  std::this_thread::sleep_for(kFirstPause * (1 << failures_++));
  return true;
}

RemoteModel::RemoteModel(const Settings& settings, std::string repository, HttpClient client)
    : repository_(std::move(repository)),
      url_(settings.endpoint + "/" + repository_),
      has_token_(!settings.token.empty()),
      client_(std::move(client)) {}

absl::StatusOr<RemoteModel> RemoteModel::create(const Settings& settings, std::string repository) {
  ASSIGN_OR_RETURN(HttpClient client, HttpClient::create(settings));
  return RemoteModel(settings, std::move(repository), std::move(client));
}

absl::StatusOr<RemoteFile> RemoteModel::lookUp(const std::string& revision, const std::string& name,
                                               Retries retries) {
  while (true) {
    absl::StatusOr<RemoteFile> file = lookUpOnce(revision, name);
    if (!retries.allow(file.status())) return file;
  }
}

absl::StatusOr<RemoteFile> RemoteModel::lookUpOnce(const std::string& revision,
                                                   const std::string& name) {
  RemoteFile file{
      .name = name,
      .url = absl::StrCat(url_, "/resolve/", escapeSegment(revision), "/", escapeSegment(name))};
  // A redirect to storage describes the file itself; the storage knows it by another ETag.
  const auto absorb = [&](const Response& response) {
    if (file.commit.empty()) file.commit = response.header("x-repo-commit");
    if (file.etag.empty()) file.etag = bareEtag(response.header("x-linked-etag"));
    if (!file.bytes) file.bytes = parseLength(response.header("x-linked-size"));
    return file.commit.empty() || file.etag.empty();
  };
  ASSIGN_OR_RETURN(const Response response, client_.send({.url = file.url, .on_redirect = absorb}));
  absorb(response);
  if (response.status == kOk) {
    if (file.etag.empty()) file.etag = bareEtag(response.header("etag"));
    if (!file.bytes) file.bytes = parseLength(response.header("content-length"));
  }

  const std::string code = response.header("x-error-code");
  file.exists = response.status == kOk || !response.redirect.empty();
  if (!file.exists) {
    if (response.status != kNotFound || !(code.empty() || code == "EntryNotFound")) {
      return describeRefusal(response);
    }
    if (code.empty() || !isSimpleName(file.commit)) file.commit.clear();
  } else if (!isSimpleName(file.commit) || !isSimpleName(file.etag)) {
    return runFailure(
        "%s does not answer as a Hub does: it gives %s the commit %s and the ETag %s; check "
        "HF_ENDPOINT and the proxy",
        origin(), name, quote(file.commit), quote(file.etag));
  }
  return file;
}

absl::Status RemoteModel::read(const RemoteFile& file, int64_t first_byte, const Sink& sink) {
  std::optional<int64_t> offset;
  const auto take = [&](const Response& response, std::string_view piece) {
    if (!offset) {
      const bool is_partial = response.status == kPartialContent;
      const std::string range = response.header("content-range");
      if (is_partial && !range.starts_with(absl::StrCat("bytes ", first_byte, "-"))) {
        return runFailure("%s sends the range %s when asked for byte %d on", origin(), quote(range),
                          first_byte);
      }
      offset = is_partial ? first_byte : 0;
    }
    return sink(*std::exchange(offset, *offset + std::ssize(piece)), piece);
  };
  ASSIGN_OR_RETURN(const Response response,
                   client_.send({.url = file.url, .on_body = take, .first_byte = first_byte}));
  if (response.status == kRangeNotSatisfiable && first_byte > 0) return read(file, 0, sink);
  if (response.status != kOk && response.status != kPartialContent) {
    return describeRefusal(response);
  }
  return absl::OkStatus();
}

absl::Status RemoteModel::describeRefusal(const Response& response) const {
  const std::string code = response.header("x-error-code");
  const std::string message = response.header("x-error-message");
  const std::string answer =
      absl::StrCat("HTTP ", response.status, message.empty() ? "" : ": " + quote(message));
  const char* const remedy =
      has_token_ ? "check that the token is valid and may read it" : "set HF_TOKEN to your token";

  if (code == "GatedRepo") {
    return badInput("the model is gated; ask for access at %s/%s, and %s", origin(), repository_,
                    remedy);
  }
  if (code == "RevisionNotFound") {
    return badInput("the model has no such revision; name a branch, a tag or a commit");
  }
  // The Hub does not tell a private model from one that does not exist.
  if (response.status == kUnauthorized || response.status == kForbidden ||
      response.status == kNotFound) {
    return badInput(
        "%s has no such model, or denies it (%s); check the name or, if it is private, %s",
        origin(), answer, remedy);
  }
  const bool may_pass = response.status >= kServerError || response.status == kTooManyRequests ||
                        response.status == kRequestTimeout;
  return {may_pass ? absl::StatusCode::kUnavailable : absl::StatusCode::kInternal,
          absl::StrFormat("%s answers %s; try again later", origin(), answer)};
}

}  // namespace reprise::huggingface::hub
