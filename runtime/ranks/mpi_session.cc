#include "runtime/ranks/mpi_session.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "runtime/ranks/heartbeat.h"
#include "runtime/ranks/mpi_library.h"
#include "support/status.h"

namespace reprise::runtime {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr auto kTick = 100ms;
/// A tick counts for no more than this, so a job that is suspended as a whole blames no rank.
constexpr auto kLongestTick = 5 * kTick;
/// For the process to report a loss and exit by itself.
constexpr auto kGrace = 2s;
constexpr int kLostExitCode = 1;

/// Longer than a piece of a collective takes. That moves only while both ends call MPI, so once one
/// of them sleeps in the middle of it, they keep each other waiting.
constexpr auto kYieldTime = 2ms;

/// MPI's own waits spin. This yields the core at first, and then sleeps for a fraction of the time
/// that the wait has taken, which bounds what is lost by oversleeping.
void pauseAfter(Clock::duration waited) {
  if (waited < kYieldTime) {
    std::this_thread::yield();
  } else {
    std::this_thread::sleep_for(std::min<Clock::duration>(waited / 8, 2ms));
  }
}

double secondsOf(std::chrono::milliseconds time) {
  return std::chrono::duration<double>(time).count();
}

/// Runs a function on a thread of its own. The future that it gets is ready once it should return.
class Background {
 public:
  explicit Background(std::function<void(const std::future<void>&)> function)
      : thread_(std::move(function), stop_.get_future()) {}
  ~Background() {
    stop_.set_value();
    thread_.join();
  }

 private:
  std::promise<void> stop_;
  std::thread thread_;
};

bool comesWithin(const std::future<void>& stop, Clock::duration time) {
  return stop.wait_for(time) == std::future_status::ready;
}

/// Ends the process with `error`, unless the result is destroyed in time.
Background exitAfter(Clock::duration time, absl::Status error) {
  return Background([time, error = std::move(error)](const std::future<void>& stop) {
    if (!comesWithin(stop, time)) _exit(reportAndExitCode(error));
  });
}

class PlugInSession final : public MpiSession {
 public:
  PlugInSession(const RepriseMpi& mpi, const World& world)
      : mpi_(mpi), world_(world), heartbeat_(mpi, world) {
    requests_.reserve(2 * static_cast<size_t>(world.size));
    watcher_.emplace([this](const std::future<void>& stop) { watch(stop); });
  }

  ~PlugInSession() override {
    watcher_.reset();
    if (is_lost_) {
      if (!is_loss_reported_) reportAndExitCode(loss_);
      endAllRanks();
    }
    const Background deadline =
        exitAfter(world_.timeout,
                  runFailure("rank %d has ended, but the others have not followed within %g s",
                             world_.rank, secondsOf(world_.timeout)));
    heartbeat_.stop();
    mpi_.close();
  }

  format::Mesh mesh() const override { return {.replicas = world_.size}; }
  int rank() const override { return world_.rank; }

  absl::Status health() const override {
    if (!is_lost_) return absl::OkStatus();
    is_loss_reported_ = true;
    return loss_;
  }

  absl::Status exchange(std::span<const std::byte> own, std::span<std::byte> all) override {
    return perform([&] {
      return mpi_.gather(own.data(), static_cast<int>(own.size()), all.data(),
                         &requests_.emplace_back());
    });
  }

  absl::Status trade(std::span<const Parcel<const std::byte>> outgoing,
                     std::span<const Parcel<std::byte>> incoming) override {
    const auto begin = [&](auto parcels, auto function) {
      for (const auto& [rank, bytes] : parcels) {
        const int error = function(bytes.data(), static_cast<int>(bytes.size()), rank, kParcelTag,
                                   &requests_.emplace_back());
        if (error != 0) return error;
      }
      return 0;
    };
    return perform([&] {
      const int error = begin(incoming, mpi_.receive);
      return error != 0 ? error : begin(outgoing, mpi_.send);
    });
  }

 private:
  /// Waits for the requests that `begin` adds, and lets the watcher into MPI meanwhile.
  absl::Status perform(absl::FunctionRef<int()> begin) {
    std::unique_lock lock(mutex_);
    RETURN_IF_ERROR(health());
    loseOnError(statusOf(mpi_, begin()));
    const Clock::time_point start = Clock::now();
    while (!is_lost_ && !requests_.empty()) {
      bool is_done = false;
      loseOnError(statusOf(mpi_, mpi_.test(&requests_.back(), &is_done)));
      if (is_done) {
        requests_.pop_back();
      } else {
        lock.unlock();
        pauseAfter(Clock::now() - start);
        lock.lock();
      }
    }
    return health();
  }

  /// After a loss MPI is not called again, since open requests point to memory that may be freed.
  void loseOnError(const absl::Status& status) {
    if (status.ok()) return;
    loss_ = status;
    is_lost_ = true;
  }

  void watch(const std::future<void>& stop) {
    Clock::time_point last = Clock::now();
    Clock::duration elapsed{};
    while (!is_lost_) {
      if (comesWithin(stop, kTick)) return;
      const std::unique_lock lock(mutex_, kTick);
      const Clock::time_point now = Clock::now();
      elapsed += std::min<Clock::duration>(now - std::exchange(last, now), kLongestTick);
      if (lock && !is_lost_) {
        loseOnError(heartbeat_.tick(std::exchange(elapsed, {})));
      } else if (!lock && elapsed > world_.timeout) {
        _exit(reportAndExitCode(runFailure("rank %d stops, since MPI has hung for %g s",
                                           world_.rank, secondsOf(world_.timeout))));
      }
    }
    if (comesWithin(stop, kGrace)) return;
    reportAndExitCode(loss_);
    endAllRanks();
  }

  /// A rank that is stopped hears no verdict, so only the launcher can end it.
  [[noreturn]] void endAllRanks() const {
    const Background deadline =
        exitAfter(kGrace, runFailure("rank %d cannot reach its launcher", world_.rank));
    // The others get the time to hear the verdict, and to say why they stop.
    std::this_thread::sleep_for(kLongestTick);
    mpi_.abort(kLostExitCode);
    _exit(kLostExitCode);
  }

  const RepriseMpi& mpi_;
  const World world_;

  /// Guards MPI and these.
  std::timed_mutex mutex_;
  Heartbeat heartbeat_;
  std::vector<RepriseMpiRequest> requests_;

  /// `loss_` is written once, before this.
  std::atomic<bool> is_lost_ = false;
  absl::Status loss_;
  mutable std::atomic<bool> is_loss_reported_ = false;

  std::optional<Background> watcher_;
};

absl::StatusOr<std::unique_ptr<PlugInSession>> openSession(const World& world) {
  ASSIGN_OR_RETURN(const RepriseMpi* mpi, loadMpiPlugIn());
  const Background deadline = exitAfter(
      world.timeout,
      runFailure("rank %d stops, since not all of the %d ranks have turned up within %g s "
                 "(--rank-timeout); look for the errors of the others",
                 world.rank, world.size, secondsOf(world.timeout)));
  int rank = 0;
  int size = 0;
  RETURN_IF_ERROR(statusOf(*mpi, mpi->open(&rank, &size)));
  if (rank != world.rank || size != world.size) {
    return unfitMachine(
        "%s calls this process rank %d of %d, but MPI calls it rank %d of %d; start it with the "
        "mpirun that belongs to the plug-in's MPI, or with `srun --mpi=pmix`",
        nameOf(world.launcher), world.rank, world.size, rank, size);
  }
  return std::make_unique<PlugInSession>(*mpi, world);
}

}  // namespace

absl::StatusOr<MpiSession*> MpiSession::join(const World& world) {
  static const absl::StatusOr<std::unique_ptr<PlugInSession>> session = openSession(world);
  RETURN_IF_ERROR(session.status());
  return session->get();
}

}  // namespace reprise::runtime
