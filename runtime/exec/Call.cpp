#include "runtime/exec/Call.h"

#include "artifact/Expression.h"

#include <algorithm>
#include <utility>

namespace ingot::exec {

using schema::ArgumentKind;
using schema::Transfer;

Result<Binding> Binding::make(const schema::TargetT &target, const schema::EntryPointT &entry,
                              std::span<const driver::DeviceBuffer> weights,
                              const Buffers &buffers) {
  auto lookUp = [&](const auto &wanted, const auto &given) -> Result<std::vector<Region>> {
    std::vector<Region> regions;
    for (const auto &buffer : wanted) {
      auto found = given.find(buffer->name);
      if (found == given.end())
        return fail("the entry point '{}' has the unknown buffer '{}'", entry.name, buffer->name);
      regions.push_back(found->second);
    }
    return regions;
  };
  Binding binding;
  binding.target = &target;
  binding.entry = &entry;
  binding.weights = weights;
  INGOT_ASSIGN(binding.inputs, lookUp(entry.inputs, buffers.inputs));
  INGOT_ASSIGN(binding.outputs, lookUp(entry.outputs, buffers.outputs));
  binding.scratch = buffers.scratch;
  binding.received = buffers.received;
  binding.sent = buffers.sent;
  return binding;
}

Status Binding::checkSizes(const schema::VariantT &variant, const Dimensions &dimensions) const {
  auto check = [&](std::string_view name, Result<uint64_t> bytes, Region region) -> Status {
    INGOT_TRY(bytes);
    if (*bytes > region.size)
      return fail("the entry point '{}' needs {} bytes of '{}', and has {}", entry->name, *bytes,
                  name, region.size);
    return {};
  };
  for (auto [wanted, given] : {std::pair(&entry->inputs, &inputs), {&entry->outputs, &outputs}}) {
    for (size_t index = 0; index < wanted->size(); ++index) {
      const schema::BufferT &buffer = *(*wanted)[index];
      INGOT_TRY(check(buffer.name, evaluateBytes(buffer.name, buffer.bytes.get(), dimensions),
                      (*given)[index]));
    }
  }
  return check("scratch", scratchBytes(*entry, variant, dimensions), scratch);
}

Result<driver::DeviceAddress> Binding::locate(const schema::ArgumentT &argument,
                                              const Dimensions &dimensions, uint64_t bytes) const {
  Region region = argument.kind == ArgumentKind::Weight   ? Region(weights[argument.index])
                  : argument.kind == ArgumentKind::Input  ? inputs[argument.index]
                  : argument.kind == ArgumentKind::Output ? outputs[argument.index]
                                                          : scratch;
  INGOT_ASSIGN(int64_t offset, artifact::evaluate(argument.value.get(), dimensions));
  if (offset < 0 || std::cmp_greater(offset, region.size) || bytes > region.size - offset)
    return fail("offset {} is outside its {} buffer of {} bytes", offset,
                schema::EnumNameArgumentKind(argument.kind), region.size);
  return region.address + offset;
}

Result<uint64_t> Binding::resolve(const schema::ArgumentT &argument,
                                  const Dimensions &dimensions) const {
  if (argument.kind != ArgumentKind::Int32)
    return locate(argument, dimensions);
  INGOT_ASSIGN(int64_t value, artifact::evaluate(argument.value.get(), dimensions));
  if (!std::in_range<int32_t>(value))
    return fail("the argument {} does not fit 32 bits", value);
  return static_cast<uint32_t>(value);
}

Status Binding::prepareKernel(Launch &launch, const Dimensions &dimensions) const {
  std::array<int64_t, 3> grid = {};
  for (size_t axis = 0; axis < grid.size(); ++axis) {
    INGOT_ASSIGN(grid[axis], artifact::evaluate(launch.source->grid[axis].get(), dimensions));
    launch.skipped = grid[axis] == 0;
    if (launch.skipped)
      return {};
  }

  launch.shape.threads = launch.kernel->threads;
  // HIP counts the threads along x in 32 bits, and wraps without an error.
  int64_t maxWidth = std::min<int64_t>(INT32_MAX, UINT32_MAX / launch.shape.threads);
  for (size_t axis = 0; axis < grid.size(); ++axis) {
    int64_t limit = axis == 0 ? maxWidth : driver::maxGridHeight;
    if (grid[axis] < 0 || grid[axis] > limit)
      return fail("its grid has {} workgroups in {}, and the limit is {}", grid[axis], "xyz"[axis],
                  limit);
    launch.shape.grid[axis] = grid[axis];
  }
  launch.arguments.reserve(launch.source->arguments.size());
  for (const auto &argument : launch.source->arguments) {
    INGOT_ASSIGN(launch.arguments.emplace_back(), resolve(*argument, dimensions));
  }
  return {};
}

Status Binding::prepareTransfer(Launch &launch, const Dimensions &dimensions) const {
  const schema::LaunchT &source = *launch.source;
  INGOT_ASSIGN(launch.transferBytes,
               evaluateBytes("transfer", source.transfer_bytes.get(), dimensions));
  launch.skipped = launch.transferBytes == 0;
  for (const auto &argument : source.arguments) {
    bool holdsAllRanks = source.transfer == Transfer::AllGather && !launch.arguments.empty();
    uint64_t reach = launch.transferBytes * (holdsAllRanks ? target->ranks.size() : 1);
    INGOT_ASSIGN(launch.arguments.emplace_back(), locate(*argument, dimensions, reach));
  }
  return {};
}

Result<Call> Binding::prepare(Dimensions dimensions, const schema::VariantT *variant) const {
  Call call{.entry = entry,
            .variant = variant ? variant : &firstFitting(*entry, dimensions),
            .dimensions = std::move(dimensions),
            .scratch = scratch.address};
  INGOT_TRY(checkSizes(*call.variant, call.dimensions));

  std::span<std::byte> toReceive = received;
  std::span<std::byte> toSend = sent;
  call.launches.reserve(call.variant->launches.size());
  for (const auto &source : call.variant->launches) {
    Launch &launch = call.launches.emplace_back(Launch{.source = source.get()});
    if (source->transfer == Transfer::None) {
      launch.kernel = target->kernels[source->kernel].get();
      if (Status status = prepareKernel(launch, call.dimensions); !status)
        return fail("cannot launch kernel {}: {}", launch.kernel->name, status.error().message);
      continue;
    }
    if (Status status = prepareTransfer(launch, call.dimensions); !status)
      return fail("cannot transfer {} bytes: {}", launch.transferBytes, status.error().message);
    if (source->transfer != Transfer::Send && source->transfer != Transfer::Receive)
      continue;
    std::span<std::byte> &rest = source->transfer == Transfer::Send ? toSend : toReceive;
    if (launch.transferBytes > rest.size())
      return fail("cannot hand {} bytes from one GPU to the next: there is room for {}",
                  launch.transferBytes, rest.size());
    launch.handover = rest.first(launch.transferBytes);
    rest = rest.subspan(launch.transferBytes);
  }
  call.sent = sent.first(sent.size() - toSend.size());
  return call;
}

} // namespace ingot::exec
