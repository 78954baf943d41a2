// Notices when tf.data drops elements that it had read ahead from a queue.
//
// It is all in this header because a file that includes TensorFlow's is slow to compile.

#ifndef TFPLASMA_OPS_READ_AHEAD_H_
#define TFPLASMA_OPS_READ_AHEAD_H_

#include <algorithm>
#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "ops/warnings.h"
#include "tensorflow/core/framework/model.h"
#include "tensorflow/core/platform/env.h"

namespace tfplasma {

// Watches one iterator of a queue. Dropping what was read ahead does no harm when reading is over,
// so the warning comes only if the process then starts to read the same queue again.
//
// tf.data's autotuning keeps a model of each pipeline, whose nodes count what their stages have
// buffered. Those counts are exact, and stay when the pipeline is destroyed.
class ReadAheadWatch {
 public:
  using Model = tensorflow::data::model::Model;
  using Node = tensorflow::data::model::Node;

  // Must come before the first read, on the thread that reads. `queue` names the store and the
  // queue. `model` and the iterator's `node` in it are null if autotuning is off.
  void Start(std::string queue, int64_t reader, const std::shared_ptr<Model>& model,
             const std::shared_ptr<Node>& node) {
    queue_ = std::move(queue);
    model_ = model;
    // Only the names of tf.data's threads tell which of them read ahead. A distribution strategy's
    // buffers are outside the model.
    std::string thread;
    tensorflow::Env::Default()->GetCurrentThreadName(&thread);
    const bool for_strategy = absl::StrContains(thread, "multi_device_iterator");
    in_background_ = for_strategy || absl::StrContains(thread, "iterator_resource");
    has_uncounted_buffer_ = node != nullptr ? for_strategy : in_background_;
    Pipeline pipeline{queue_, reader, model, {}};
    for (auto stage = node; stage != nullptr; stage = stage->output_shared()) {
      // A cache counts as buffered what it has also passed on.
      if (!absl::StrContains(stage->name(), "Cache")) pipeline.stages.push_back(stage);
    }
    if (History::Get().Add(std::move(pipeline))) {
      Warn(
          "an earlier iterator of this staging area or barrier had read ahead, and those elements "
          "are lost to this one. A distribution strategy reads ahead, and so do prefetch, shuffle "
          "and a parallel map. Read each epoch to its end, or leave those out. tfplasma.Loader "
          "gives whole epochs, whatever happens to its iterators.");
    }
  }

  // Returns whether a thread of tf.data's own does the reading, ahead of the consumer.
  bool InBackground() const { return in_background_; }

  void Took() { took_ = true; }

  // Says that every further read fails. The buffers then fill with errors, which are no loss.
  void Stopped() { History::Get().Remove(model_); }

  // Says that the iterator is being destroyed before the end of its epoch.
  void DroppedEarly() {
    if (has_uncounted_buffer_ && took_) History::Get().NoteLoss(queue_);
  }

 private:
  struct Pipeline {
    bool Has(const std::weak_ptr<Model>& other) const {
      return !model.owner_before(other) && !other.owner_before(model);
    }

    bool HasBuffered() const {
      return std::any_of(stages.begin(), stages.end(),
                         [](const auto& stage) { return stage->buffered_elements() > 0; });
    }

    std::string queue;
    int64_t reader;
    std::weak_ptr<Model> model;  // It expires with the pipeline.
    std::vector<std::shared_ptr<Node>> stages;
  };

  // The pipelines of this process that read queues, and the queues that have lost elements.
  class History {
   public:
    static History& Get() {
      static auto& history = *new History;  // Kernels may still run while the process exits.
      return history;
    }

    // Returns whether earlier pipelines have kept elements from the one that starts.
    bool Add(Pipeline started) {
      const std::shared_ptr<Model> model = started.model.lock();
      const std::lock_guard lock(mutex_);
      pipelines_.remove_if([&](const Pipeline& earlier) {
        const bool same_reader = earlier.queue == started.queue && earlier.reader == started.reader;
        if (earlier.Has(model)) return same_reader;  // A repeat has come to its next epoch.
        if (!earlier.model.expired() && !same_reader) return false;
        if (earlier.HasBuffered()) losses_.insert(earlier.queue);
        return true;
      });
      const bool lost = losses_.erase(started.queue) > 0;
      if (model != nullptr) pipelines_.push_back(std::move(started));
      return lost;
    }

    void Remove(const std::weak_ptr<Model>& model) {
      const std::lock_guard lock(mutex_);
      pipelines_.remove_if([&](const Pipeline& pipeline) {
        if (pipeline.Has(model) && pipeline.HasBuffered()) losses_.insert(pipeline.queue);
        return pipeline.Has(model);
      });
    }

    void NoteLoss(const std::string& queue) {
      const std::lock_guard lock(mutex_);
      losses_.insert(queue);
    }

   private:
    std::mutex mutex_;
    std::list<Pipeline> pipelines_;
    std::set<std::string> losses_;
  };

  std::string queue_;
  std::weak_ptr<Model> model_;
  bool in_background_ = false;
  bool has_uncounted_buffer_ = false;
  std::atomic<bool> took_{false};
};

}  // namespace tfplasma

#endif  // TFPLASMA_OPS_READ_AHEAD_H_
