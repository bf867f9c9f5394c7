// Gathers every computing op into an llm.fusion.
#include "compiler/transforms/Passes.h"

using namespace mlir;

namespace ingot::llm {

#define GEN_PASS_DEF_FUSE
#include "compiler/transforms/Passes.h.inc"

namespace {

/// A wave keeps the sums of every linear layer that one result depends on in registers.
constexpr size_t maxLinearsPerResult = 2;
/// Lowering recurses along a chain of ops, and a kernel has a parameter for each operand.
constexpr size_t maxOpsPerFusion = 64;

/// Whether the user can take the value from the registers of its own kernel.
bool readsRegisters(OpOperand &use) {
  if (auto row = dyn_cast<RowOpInterface>(use.getOwner()))
    return row.takesTile(use);
  if (auto core = dyn_cast<CoreOpInterface>(use.getOwner()))
    return core.takesTile(use);
  return use.getOwner()->hasTrait<PartOfCore>();
}

bool takesPrologue(Operation *core) { return llvm::any_of(core->getOpOperands(), readsRegisters); }

/// Whether the op can be the epilogue of a linear layer that is in no fusion yet.
bool followsLinear(Operation *op) {
  return isa<ElementwiseOp>(op) && llvm::any_of(op->getOperands(), [](Value operand) {
           auto linear = operand.getDefiningOp<LinearOp>();
           return linear && !isa<FusionOp>(linear->getParentOp());
         });
}

/// Such a norm is better left to its linear layers: they can do it without any kernel that holds a
/// whole row.
bool isNormOfLinears(Operation *op) {
  return isa<RmsNormOp>(op) && llvm::all_of(op->getUsers(), llvm::IsaPred<LinearOp>);
}

/// Ops of one block that will become a fusion at the place of the last of them.
class Group {
public:
  explicit Group(Operation *root) : last(root) { members.insert(root); }

  bool contains(Operation *op) const { return members.contains(op); }

  /// Adds the op unless something outside the group would then need a value before it exists.
  bool tryAdd(Operation *op) {
    if (isFull())
      return false;
    Operation *end = last->isBeforeInBlock(op) ? op : last;
    members.insert(op);
    for (Operation *member : members)
      for (Operation *user : member->getUsers())
        if (!contains(user) &&
            end->getBlock()->findAncestorOpInBlock(*user)->isBeforeInBlock(end)) {
          members.pop_back();
          return false;
        }
    last = end;
    return true;
  }

  /// Adds the row ops that only the group uses, and that lead to its members from `first` on.
  void addProducers(size_t first = 0) {
    for (size_t index = first; index < members.size(); ++index) {
      for (Value operand : members[index]->getOperands()) {
        Operation *producer = operand.getDefiningOp();
        if (isa_and_present<RowOpInterface>(producer) && !followsLinear(producer) && !isFull() &&
            llvm::all_of(operand.getUses(), [&](OpOperand &use) { return takesTile(use); }))
          members.insert(producer);
      }
    }
  }

  /// Adds the elementwise ops that the prologue reads and that only later ops read besides, such as
  /// an update of the residual stream. The prologue then stores them, which saves their launch.
  void addSharedProducers() {
    for (Operation *member : SmallVector<Operation *>(members.getArrayRef())) {
      for (Value operand : member->getOperands()) {
        auto producer = operand.getDefiningOp<ElementwiseOp>();
        auto allows = [&](OpOperand &use) { return !contains(use.getOwner()) || takesTile(use); };
        if (producer && !contains(producer) && llvm::all_of(operand.getUses(), allows) &&
            tryAdd(producer))
          addProducers(members.size() - 1);
      }
    }
  }

  /// Says that the member works on a product's outputs, in their layout.
  void markEpilogue(Operation *op) { epilogue.insert(op); }

  /// Adds the slices that only `user` reads. Unlike other row ops, they work in any layout.
  void addSlices(Operation *user) {
    for (Value operand : user->getOperands()) {
      auto slice = operand.getDefiningOp<SliceOp>();
      if (slice && slice->hasOneUse() && !isFull())
        members.insert(slice);
    }
  }

  /// Adds the row ops that can follow the group's ops.
  void addConsumers() {
    for (size_t index = 0; index < members.size(); ++index)
      for (Operation *user : llvm::to_vector(members[index]->getUsers()))
        if (auto row = dyn_cast<RowOpInterface>(user);
            row && row.canBeEpilogue() && !contains(user) && user->getBlock() == last->getBlock() &&
            !isNormOfLinears(user))
          tryAdd(user);
  }

  /// Adds an elementwise op that alone reads an attention's result, with the rotation between them
  /// if there is one. Any other epilogue would cost a long step the launch that merges splits.
  void addGate(AttentionOp attention) {
    auto onlyUser = [](Operation *op) {
      Operation *user = op->hasOneUse() ? *op->user_begin() : nullptr;
      return user && user->getBlock() == op->getBlock() ? user : nullptr;
    };
    Operation *gate = onlyUser(attention);
    Operation *rotation = dyn_cast_if_present<HadamardOp>(gate);
    if (rotation)
      gate = onlyUser(rotation);
    if (!isa_and_present<ElementwiseOp>(gate) || (rotation && !tryAdd(rotation)) || !tryAdd(gate))
      return;
    markEpilogue(gate);
    addSlices(gate);
  }

  void fuse() {
    StringRef kind = FusionOp::kindAround(dyn_cast<CoreOpInterface>(members.front()));
    SmallVector<Operation *> ops = members.takeVector();
    llvm::sort(ops, [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
    auto isOutside = [&](OpOperand &use) { return !llvm::is_contained(ops, use.getOwner()); };
    SmallVector<Value> results;
    for (Operation *op : ops)
      if (llvm::any_of(op->getUses(), isOutside))
        results.push_back(op->getResult(0));

    OpBuilder builder(last);
    auto fusion = FusionOp::create(builder, last->getLoc(), ValueRange(results).getTypes(), kind);
    for (auto [inner, outer] : llvm::zip(results, fusion.getResults()))
      inner.replaceUsesWithIf(outer, isOutside);
    Block *body = builder.createBlock(&fusion.getRegion());
    for (Operation *op : ops)
      op->moveBefore(body, body->end());
    YieldOp::create(builder, fusion.getLoc(), results);
  }

private:
  bool isFull() const { return members.size() >= maxOpsPerFusion; }

  /// Whether the user can take the value from the registers of the group's prologue.
  bool takesTile(OpOperand &use) const {
    return contains(use.getOwner()) && !epilogue.contains(use.getOwner()) && readsRegisters(use);
  }

  SetVector<Operation *, SmallVector<Operation *>> members;
  DenseSet<Operation *> epilogue;
  Operation *last;
};

bool isFused(Operation *op) { return isa<FusionOp>(op->getParentOp()); }

void fuseCore(CoreOpInterface core) {
  Group group(core);
  for (Value operand : core->getOperands())
    if (Operation *part = operand.getDefiningOp(); part && part->hasTrait<PartOfCore>())
      group.tryAdd(part);
  if (core.takesEpilogue())
    group.addConsumers();
  if (auto attention = dyn_cast<AttentionOp>(*core))
    group.addGate(attention);
  if (takesPrologue(core))
    group.addProducers();
  group.fuse();
}

SmallVector<Operation *> unfusedUsersInOrder(Value value) {
  auto users = llvm::filter_to_vector(value.getUsers(), [](Operation *op) { return !isFused(op); });
  llvm::sort(users, [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  return users;
}

void hoistAfter(LinearOp linear, Operation *earlier) {
  linear->moveAfter(earlier);
  Operation *weight = linear.getWeight().getDefiningOp();
  if (weight && linear->isBeforeInBlock(weight))
    weight->moveBefore(linear);
}

/// A reshape costs nothing, and left early it would keep its input's group from growing past it.
void sinkToFirstUser(ReshapeOp reshape) {
  Operation *first = reshape->getBlock()->getTerminator();
  for (Operation *user : reshape->getUsers())
    if (Operation *place = reshape->getBlock()->findAncestorOpInBlock(*user);
        place->isBeforeInBlock(first))
      first = place;
  reshape->moveBefore(first);
}

void fuseLinears(LinearOp first) {
  Group group(first);
  // Each linear layer or epilogue op, and the linear layers that its workgroups must compute.
  SmallVector<Operation *> results = {first};
  DenseMap<Operation *, llvm::SmallSetVector<Operation *, 2>> linearsOf;
  for (Operation *user : unfusedUsersInOrder(first.getInput())) {
    if (!isa<LinearOp>(user) || user == first)
      continue;
    hoistAfter(cast<LinearOp>(user), results.back());
    if (group.tryAdd(user))
      results.push_back(user);
  }
  for (Operation *linear : results)
    linearsOf[linear].insert(linear);
  group.addProducers();

  for (size_t index = 0; index < results.size(); ++index) {
    for (Operation *user : unfusedUsersInOrder(results[index]->getResult(0))) {
      if (!isa<ElementwiseOp>(user) || group.contains(user))
        continue;
      llvm::SmallSetVector<Operation *, 2> linears;
      for (Value operand : user->getOperands())
        linears.insert_range(linearsOf.lookup(operand.getDefiningOp()));
      if (linears.size() > maxLinearsPerResult || !group.tryAdd(user))
        continue;
      results.push_back(user);
      linearsOf[user] = linears;
      for (Operation *result : results)
        if (linears.contains(linearsOf[result].front()))
          linearsOf[result] = linears;
    }
  }
  for (Operation *result : results) {
    if (!isa<ElementwiseOp>(result))
      continue;
    group.markEpilogue(result);
    group.addSlices(result);
  }
  group.addSharedProducers();
  group.fuse();
}

void fuseAll(ArrayRef<Operation *> ops) {
  auto sinkReshapes = [&] {
    for (Operation *op : llvm::reverse(ops))
      if (auto reshape = dyn_cast<ReshapeOp>(op))
        sinkToFirstUser(reshape);
  };
  sinkReshapes();
  // These choose first: a linear layer's prologue would repeat their epilogue many times.
  for (Operation *op : ops)
    if (auto core = dyn_cast<CoreOpInterface>(op); core && !isa<LinearOp>(op) && takesPrologue(op))
      fuseCore(core);
  // A follower appends for attentions of another function.
  for (Operation *op : ops) {
    if (!isa<AppendOp>(op) || isFused(op))
      continue;
    Group group(op);
    group.addProducers();
    group.fuse();
  }
  sinkReshapes();
  for (Operation *op : ops)
    if (auto linear = dyn_cast<LinearOp>(op); linear && !isFused(op))
      fuseLinears(linear);
  for (Operation *op : ops)
    if (auto core = dyn_cast<CoreOpInterface>(op); core && !isFused(op))
      fuseCore(core);
  for (Operation *op : llvm::reverse(ops)) {
    if (!isa<RowOpInterface>(op) || isFused(op))
      continue;
    Group group(op);
    group.addProducers();
    group.fuse();
  }
}

struct Fuse : impl::FuseBase<Fuse> {
  void runOnOperation() override {
    SmallVector<Operation *> ops;
    for (auto function : getOperation().getOps<func::FuncOp>())
      llvm::append_range(ops, llvm::make_pointer_range(function.getOps()));
    for (Operation *op : ops) {
      if (!isDecoderOp(op) && !isa<FusionOp, func::ReturnOp>(op)) {
        op->emitOpError("does not say how it fuses");
        return signalPassFailure();
      }
    }
    fuseAll(ops);
  }
};

} // namespace
} // namespace ingot::llm
