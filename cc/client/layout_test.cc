#include "cc/client/layout.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <random>

#include "cc/client/tensors.h"

namespace tfplasma::internal {
namespace {

struct Object {
  std::vector<Slot> slots;
  std::string data, metadata;
};

Object RandomObject(std::mt19937& random) {
  Object object;
  const auto any_dtype = [&] { return kDTypes[random() % std::size(kDTypes)].dtype; };
  const DType usual = any_dtype();
  for (int count = 1 + random() % 3; count > 0; --count) {
    Slot slot{random() % 4 ? usual : any_dtype(), std::vector<int64_t>(random() % 6), 0};
    for (int64_t& dimension : slot.shape) dimension = random() % 4;
    slot.size = *ByteSize(slot.dtype, slot.shape);
    object.slots.push_back(slot);
  }
  auto plan =
      MakePlan(object.slots, static_cast<Grouping>(object.slots.size() > 1 ? 1 + random() % 2 : 0));
  object.data = plan->header;
  object.data.resize(plan->data_size);
  object.metadata = plan->metadata;
  return object;
}

TEST(Layout, ParseFindsWhatWasPlanned) {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    const Object object = RandomObject(random);
    auto contents = ParseContents(object.data, object.metadata);
    ASSERT_TRUE(contents.ok()) << contents.status().message();
    ASSERT_EQ(contents->slots.size(), object.slots.size());
    EXPECT_EQ(contents->slots[0].offset % kAlignment, 0);
    for (size_t i = 0; i < object.slots.size(); ++i) {
      const Slot &got = contents->slots[i], &want = object.slots[i];
      ASSERT_EQ(std::tie(got.dtype, got.shape, got.size, got.offset),
                std::tie(want.dtype, want.shape, want.size, want.offset));
    }
  }
}

void Damage(std::string& bytes, size_t from, std::mt19937& random) {
  if (bytes.size() <= from) return;
  const size_t position = from + random() % std::min<size_t>(bytes.size() - from, 256);
  if (random() % 8 == 0) return bytes.resize(position);
  bytes[position] = random() % 2 ? random() : (random() % 2 ? 0xff : 0);
}

TEST(Layout, DamageNeverLeadsOutsideTheObject) {
  constexpr size_t kPreambleSize = 512;
  const char* const rounds = std::getenv("FUZZ_ROUNDS");
  std::mt19937 random(2);
  for (long round = rounds != nullptr ? std::atol(rounds) : 100'000; round > 0; --round) {
    Object object = RandomObject(random);
    for (int count = 1 + random() % 3; count > 0; --count) {
      Damage(object.data, kPreambleSize, random);
      Damage(object.metadata, 0, random);
    }
    auto contents = ParseContents(object.data, object.metadata);
    if (!contents.ok()) {
      ASSERT_EQ(contents.status().code(), Code::kInvalidArgument);
      continue;
    }
    for (const Slot& slot : contents->slots) {
      ASSERT_GE(slot.size, *ByteSize(slot.dtype, slot.shape));
      const std::string_view bytes = std::string_view(object.data).substr(slot.offset, slot.size);
      ASSERT_EQ(bytes.size(), static_cast<size_t>(slot.size));
      auto strings = DecodeStrings({slot.dtype, slot.shape, bytes});
      if (strings.ok() && !strings->empty()) {
        ASSERT_LE(strings->back().end(), bytes.end());
      }
    }
  }
}

TEST(Layout, LimitsAreRefused) {
  for (std::vector<Slot> slots : {
           std::vector<Slot>{},
           std::vector<Slot>(65537, {DType::kInt8, {}, 1}),
           {{DType::kInt8, std::vector<int64_t>(255, 1), 1}},
           {{DType::kInt8, {1LL << 32, 1LL << 32}, 0}},
           {{DType::kFloat32, {2}, 7}},
           {{DType{20}, {}, 1}},
       }) {
    EXPECT_EQ(MakePlan(slots, Grouping::kList).status().code(), Code::kInvalidArgument);
  }
}

}  // namespace
}  // namespace tfplasma::internal
