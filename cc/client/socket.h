// Opens a connection to a store, and waits on its socket.

#ifndef TFPLASMA_CC_CLIENT_SOCKET_H_
#define TFPLASMA_CC_CLIENT_SOCKET_H_

#include <cstdint>
#include <string>

#include "cc/client/descriptor.h"
#include "cc/client/ring.h"
#include "cc/client/status.h"
#include "cc/client/wait.h"

namespace tfplasma::internal {

// What the store sends in answer to a client's greeting.
struct Welcome {
  uint64_t session = 0;
  uint64_t capacity = 0;
  uint64_t file_size = 0;
  Descriptor file;
  std::unique_ptr<Ring> ring;
};

// Returns a non-blocking socket. On failure the descriptor is invalid, and Handshake reports that.
Descriptor NewSocket();

// Connects `socket` to the store at `path` and exchanges greetings.
Result<Welcome> Handshake(int socket, const std::string& path, const Wait& wait);

// Waits until `fd` has one of the poll `events` or is hung up, and returns true. Returns false if
// the time `until` or a signal comes first.
bool Poll(int fd, short events, Wait::Clock::time_point until);

// Returns the absolute form of a socket's path, unless that would be too long for a socket.
std::string Anchored(std::string path);

}  // namespace tfplasma::internal

#endif  // TFPLASMA_CC_CLIENT_SOCKET_H_
