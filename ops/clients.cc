#include "ops/clients.h"

#include <atomic>
#include <cstdlib>
#include <map>
#include <mutex>

#include "ops/host.h"

namespace tfplasma {
namespace {

std::atomic<tfplasma_store_starter> private_store_starter{nullptr};
std::atomic<Client*> private_client{nullptr};

Client* ClientAt(const std::string& path) {
  // These are never destroyed, because kernels may still run while the process exits.
  static auto& mutex = *new std::mutex;
  static auto& clients = *new std::map<std::string, Client>;
  const std::lock_guard lock(mutex);
  return &clients.try_emplace(path, path).first->second;
}

}  // namespace

Client* ReadyClientFor(const std::string& socket) {
  if (!socket.empty()) return ClientAt(socket);
  const char* const configured = std::getenv("TFPLASMA_SOCKET");
  if (configured != nullptr && *configured != '\0') return ClientAt(configured);
  return private_client;
}

Result<Client*> ClientFor(const std::string& socket) {
  if (Client* client = ReadyClientFor(socket)) return client;
  const tfplasma_store_starter start = private_store_starter;
  if (start == nullptr) {
    return Status(Code::kFailedPrecondition,
                  "the op names no store, TFPLASMA_SOCKET is not set, and the program that loaded "
                  "the op library offers no private store");
  }
  char text[1024] = "";
  if (start(text, sizeof(text)) != 0) {
    return Status(Code::kUnavailable, std::string("cannot start the private store: ") + text);
  }
  return private_client = ClientAt(text);
}

extern "C" TFPLASMA_EXPORT void tfplasma_set_private_store_starter(tfplasma_store_starter starter) {
  private_store_starter = starter;
}

}  // namespace tfplasma
