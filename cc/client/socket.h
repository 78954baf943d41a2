// The blocking steps on a store's socket.

#ifndef TFPLASMA_CC_CLIENT_SOCKET_H_
#define TFPLASMA_CC_CLIENT_SOCKET_H_

#include <cstdint>
#include <string>

#include "cc/client/descriptor.h"
#include "cc/client/ring.h"
#include "cc/client/status.h"
#include "cc/client/wait.h"

namespace tfplasma::internal {

struct Welcome {
  uint64_t session = 0;
  uint64_t capacity = 0;
  uint64_t file_size = 0;
  Descriptor file;
  std::unique_ptr<Ring> ring;  // Null if the socket carries the messages.
};

// Returns a socket that does not block, or an invalid descriptor, which Handshake reports.
Descriptor NewSocket();

// Connects `socket` to the store at `path` and exchanges greetings.
Result<Welcome> Handshake(int socket, const std::string& path, const Wait& wait);

// Returns whether `fd` had one of the poll `events`, or a hang-up, before `until` or a signal.
bool Poll(int fd, short events, Wait::Clock::time_point until);

}  // namespace tfplasma::internal

#endif  // TFPLASMA_CC_CLIENT_SOCKET_H_
