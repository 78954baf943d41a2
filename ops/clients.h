// Finds the client that this process's kernels share for a store.

#ifndef TFPLASMA_OPS_CLIENTS_H_
#define TFPLASMA_OPS_CLIENTS_H_

#include <string>

#include "cc/client/client.h"

namespace tfplasma {

// Returns the client of the store at the path `socket`. It lasts as long as the process. An empty
// path means $TFPLASMA_SOCKET, or if that is unset the process's private store, which this call may
// have to start. Fails if the private store cannot be started.
Result<Client*> ClientFor(const std::string& socket);

// Like ClientFor, but never blocks: it returns null if the private store has yet to be started.
Client* ReadyClientFor(const std::string& socket);

}  // namespace tfplasma

#endif  // TFPLASMA_OPS_CLIENTS_H_
