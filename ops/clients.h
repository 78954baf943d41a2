// Resolves a kernel's socket attribute to the process's client of that store.

#ifndef TFPLASMA_OPS_CLIENTS_H_
#define TFPLASMA_OPS_CLIENTS_H_

#include <string>

#include "cc/client/client.h"

namespace tfplasma {

// An empty name means $TFPLASMA_SOCKET, or else the private store, which this may have to start.
// The client lasts as long as the process.
Result<Client*> ClientFor(const std::string& socket);

// Like ClientFor, but returns null rather than start a store.
Client* ReadyClientFor(const std::string& socket);

}  // namespace tfplasma

#endif  // TFPLASMA_OPS_CLIENTS_H_
