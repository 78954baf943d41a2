#include "cc/client/socket.h"

#include <poll.h>
#include <strings.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>
#include <thread>

#include "cc/client/protocol.h"

namespace tfplasma::internal {
namespace {

using Clock = Wait::Clock;

Status Unavailable(std::string reason) { return Status(Code::kUnavailable, std::move(reason)); }

Status LastError() { return Unavailable(std::generic_category().message(errno)); }

// Fails once the wait is interrupted, or is past its deadline by more than its grace. The grace
// lets a healthy store answer even a call whose timeout is 0.
Status CheckStillWaiting(const Wait& wait) {
  if (wait.interrupted && wait.interrupted()) return Status(Code::kCancelled, "interrupted");
  if (Clock::now() - wait.grace > wait.deadline) return Unavailable("it does not answer");
  return {};
}

Status Connect(int socket, const std::string& path, const Wait& wait) {
  sockaddr_un address{AF_UNIX, {}};
  if (path.size() >= sizeof(address.sun_path) || path.find('\0') != std::string::npos) {
    return Status(Code::kInvalidArgument, "a socket's path may have 107 bytes, none of them zero");
  }
  path.copy(address.sun_path, path.size());
  while (connect(socket, reinterpret_cast<sockaddr*>(&address), sizeof(address)) != 0) {
    if (errno != EAGAIN && errno != EINTR) return LastError();
    if (Status status = CheckStillWaiting(wait); !status.ok()) return status;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));  // The store's backlog is full.
  }
  const char* const transport = std::getenv("TFPLASMA_TRANSPORT");
  const bool without_lanes = transport != nullptr && strcasecmp(transport, "socket") == 0;
  std::string hello(wire::kMagic);
  wire::Write(hello, wire::Hello{wire::kVersion, without_lanes ? 0 : wire::kMostLanes});
  if (send(socket, hello.data(), hello.size(), MSG_NOSIGNAL) < 0) return LastError();
  return {};
}

// One read is enough, because the store sends the welcome in a single message.
Result<Welcome> ReceiveWelcome(int socket) {
  char frame[1024];
  iovec piece{frame, sizeof(frame)};
  alignas(cmsghdr) char control[CMSG_SPACE(2 * sizeof(int))];
  msghdr message{nullptr, 0, &piece, 1, control, sizeof(control), 0};
  const ssize_t size = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
  if (size < 0) return LastError();

  Welcome welcome;
  Descriptor ring_file;
  if (cmsghdr* rights = CMSG_FIRSTHDR(&message);
      rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
    int fds[2] = {-1, -1};
    std::memcpy(fds, CMSG_DATA(rights), rights->cmsg_len - CMSG_LEN(0));
    welcome.file = Descriptor(fds[0]);
    ring_file = Descriptor(fds[1]);
  }
  Reader reader({frame, static_cast<size_t>(size)});
  const auto header = reader.Take<Header>();
  if (!reader.ok() || header.size != size - sizeof(header)) {
    return Unavailable("what listens there did not answer as a tfplasma store");
  }
  if (header.kind != 0) return Unavailable(std::string(frame + sizeof(header), header.size));
  const auto body = wire::Decode<wire::Welcome>(reader);
  if (body.version != wire::kVersion) {  // The first releases' stores accept any client.
    return Unavailable("the client speaks version " + std::to_string(wire::kVersion) +
                       " of the protocol, and the store version " + std::to_string(body.version) +
                       ". Install one release of tfplasma for both, and restart the store");
  }
  if (ring_file.get() < 0) {
    return Unavailable("its memory did not arrive: this process may be out of file descriptors");
  }
  if ((welcome.ring = Ring::Open(ring_file.get())) == nullptr) return LastError();
  welcome.session = body.session;
  welcome.capacity = body.capacity;
  welcome.file_size = body.file_size;
  return welcome;
}

}  // namespace

std::string Anchored(std::string path) {
  char directory[sizeof(sockaddr_un::sun_path)];
  if (path.empty() || path[0] == '/' || getcwd(directory, sizeof(directory)) == nullptr)
    return path;
  std::string absolute = std::string(directory) + "/" + path;
  return absolute.size() < sizeof(directory) ? absolute : path;
}

Descriptor NewSocket() {
  return Descriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

Result<Welcome> Handshake(int socket, const std::string& path, const Wait& wait) {
  if (socket < 0) return Unavailable("this process is out of file descriptors");
  Status status = Connect(socket, path, wait);
  while (status.ok() && !Poll(socket, POLLIN, Clock::now() + Wait::kInterruptPeriod)) {
    status = CheckStillWaiting(wait);
  }
  if (!status.ok()) return status;
  return ReceiveWelcome(socket);
}

bool Poll(int fd, short events, Clock::time_point until) {
  const int64_t nanoseconds =
      std::max<int64_t>(0, std::chrono::nanoseconds(until - Clock::now()).count());
  const timespec timeout{nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
  pollfd target{fd, events, 0};
  return ppoll(&target, 1, &timeout, nullptr) > 0;
}

}  // namespace tfplasma::internal
