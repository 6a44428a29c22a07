// One model on the Hub's server.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "frontends/huggingface/hub/http.h"
#include "frontends/huggingface/hub/settings.h"

namespace reprise::huggingface::hub {

/// What the server says of a file. `commit` and `etag` are checked to be simple names.
struct RemoteFile {
  std::string name;
  std::string url;
  bool exists = false;
  /// A mirror may leave it out for a file that does not exist.
  std::string commit;
  /// Names the contents, usually by a hash.
  std::string etag;
  std::optional<int64_t> bytes;
};

/// Counts the failures in a row of one task, and pauses ever longer between tries.
class Retries {
 public:
  Retries() = default;
  explicit Retries(int count) : count_(count) {}

  /// Whether to try again. If so, the pause is over.
  bool allow(const absl::Status& failure);

 private:
  int count_ = 4;
  int failures_ = 0;
};

/// Errors that may pass are `Unavailable`.
class RemoteModel {
 public:
  static absl::StatusOr<RemoteModel> create(const Settings& settings, std::string repository);

  [[nodiscard]] const std::string& origin() const { return client_.origin(); }

  absl::StatusOr<RemoteFile> lookUp(const std::string& revision, const std::string& name,
                                    Retries retries);

  /// Takes the offset of a piece in the file, and the piece.
  using Sink = std::function<absl::Status(int64_t, std::string_view)>;
  /// Tries once to read from `first_byte` to the end, or from the start if the server cannot skip.
  absl::Status read(const RemoteFile& file, int64_t first_byte, const Sink& sink);

 private:
  RemoteModel(const Settings& settings, std::string repository, HttpClient client);

  absl::StatusOr<RemoteFile> lookUpOnce(const std::string& revision, const std::string& name);
  [[nodiscard]] absl::Status describeRefusal(const Response& response) const;

  std::string repository_;
  std::string url_;
  bool has_token_;
  HttpClient client_;
};

}  // namespace reprise::huggingface::hub
