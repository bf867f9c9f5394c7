// Renders a parsed template.
#include "text/jinja/Evaluator.h"

#include "text/jinja/Access.h"
#include "text/jinja/Builtin.h"
#include "text/jinja/Operators.h"
#include "text/jinja/Printing.h"

#include <utility>

namespace ingot::jinja {

/// The template, each macro call and each pass through a loop has one. An `if` has none.
struct Scope {
  std::shared_ptr<Scope> parent;
  /// The names are those in the syntax tree, which outlives the rendering.
  std::map<std::string_view, Value> variables;
  /// Whether any of them has been looked up.
  mutable bool wasRead = false;
};

namespace {

/// How a block ended.
enum class Flow { Next, Break, Continue };

/// Makes a new scope the current one while it lives.
class ScopeGuard {
public:
  ScopeGuard(std::shared_ptr<Scope> &current, std::shared_ptr<Scope> parent)
      : current(current),
        outer(std::exchange(current, std::make_shared<Scope>(Scope{std::move(parent)}))) {}
  ScopeGuard(const ScopeGuard &) = delete;
  ScopeGuard &operator=(const ScopeGuard &) = delete;
  ~ScopeGuard() { current = std::move(outer); }

private:
  std::shared_ptr<Scope> &current;
  std::shared_ptr<Scope> outer;
};

Budget budgetFor(const Dict &inputs) {
  size_t bytes = 0;
  for (const auto &[name, value] : inputs.entries())
    bytes += value.weight();
  const Value *messages = inputs.find("messages");
  return {bytes, messages && messages->asList() ? messages->asList()->items.size() : 0};
}

/// Whether the loop's body is one `if`. Templates that cannot count on `break` end a search so:
/// they set a flag, and idle through the other items.
bool mayIdle(const Statement &loop) {
  const Block &body = loop.blocks[0];
  return loop.expressions[0].kind == Expression::Kind::Variable && body.size() == 1 &&
         body.front().kind == Statement::Kind::If;
}

class Evaluator {
public:
  explicit Evaluator(const Dict &inputs) : inputs(inputs), context{.budget = budgetFor(inputs)} {}

  Result<std::string> render(const Block &body) && {
    Result<Flow> flow = runScoped(body);
    if (flow)
      return std::move(output);
    if (context.raised)
      return fail("it refuses this input: {}", flow.error().message);
    return fail("line {}: {}", failedLine, flow.error().message);
  }

private:
  /// Does one step of work on `line`, within the limits.
  template <class Work>
  auto step(int line, Work work) -> decltype(work()) {
    DepthGuard guard(depth);
    auto result = [&]() -> decltype(work()) {
      if (depth > maxEvaluationDepth)
        return fail("macros and blocks recurse deeper than the limit of {}", maxEvaluationDepth);
      INGOT_TRY(context.budget.spend(1));
      return work();
    }();
    if (!result && failedLine == 0)
      failedLine = line;
    return result;
  }

  Result<Flow> run(const Block &block) {
    for (const Statement &statement : block) {
      INGOT_ASSIGN(Flow flow, step(statement.line, [&] { return execute(statement); }));
      if (flow != Flow::Next)
        return flow;
    }
    return Flow::Next;
  }

  Result<Flow> runScoped(const Block &block) {
    ScopeGuard guard(scope, scope);
    return run(block);
  }

  /// The text that `block` writes.
  Result<Value> capture(const Block &block) {
    size_t start = output.size();
    INGOT_TRY(run(block));
    Value text = Value::text(output.substr(start));
    output.resize(start);
    return text;
  }

  Result<Value> captureFiltered(const Block &block, const Expression &filters) {
    ScopeGuard guard(scope, scope);
    INGOT_ASSIGN(Value text, capture(block));
    scope->variables[capturedVariable] = std::move(text);
    return evaluate(filters);
  }

  Result<Flow> execute(const Statement &statement) {
    using Kind = Statement::Kind;
    const std::vector<Expression> &expressions = statement.expressions;
    switch (statement.kind) {
    case Kind::Output:
      INGOT_TRY(write(evaluate(expressions[0])));
      break;
    case Kind::Filter:
      INGOT_TRY(write(captureFiltered(statement.blocks[0], expressions[0])));
      break;
    case Kind::Set:
      INGOT_TRY(assign(expressions[0], evaluate(expressions[1])));
      break;
    case Kind::SetBlock:
      INGOT_TRY(assign(expressions[0], captureFiltered(statement.blocks[0], expressions[1])));
      break;
    case Kind::Macro:
      scope->variables[statement.name] = Value::function({.macro = &statement, .scope = scope});
      break;
    case Kind::If:
      return executeIf(statement);
    case Kind::For:
      return executeFor(statement);
    case Kind::Scoped:
      return runScoped(statement.blocks[0]);
    case Kind::Break:
      return Flow::Break;
    case Kind::Continue:
      return Flow::Continue;
    }
    return Flow::Next;
  }

  Status write(Result<Value> value) {
    INGOT_TRY(value);
    INGOT_ASSIGN(std::string text, toText(*value, context.budget));
    INGOT_TRY(checkSize(output.size() + text.size()));
    output += text;
    return {};
  }

  Status assign(const Expression &target, Result<Value> value) {
    INGOT_TRY(value);
    INGOT_TRY(context.budget.spend(1));
    if (target.kind == Expression::Kind::Variable) {
      scope->variables[target.name] = std::move(*value);
      return {};
    }
    if (target.kind == Expression::Kind::Attribute) {
      INGOT_ASSIGN(Value object, evaluate(target.operands[0]));
      if (!object.asNamespace())
        return fail("cannot set '{}' of {}, only of a namespace", target.name, object.describe());
      object.asNamespace()->set(target.name, std::move(*value));
      ++namespaceWrites;
      return {};
    }
    INGOT_ASSIGN(std::vector<Value> items, itemsOf(*value, context.budget));
    if (items.size() != target.operands.size())
      return fail("cannot unpack {} items into {} variables", items.size(), target.operands.size());
    for (size_t index = 0; index < items.size(); ++index)
      INGOT_TRY(assign(target.operands[index], items[index]));
    return {};
  }

  Result<Flow> executeIf(const Statement &statement) {
    size_t branch = 0;
    for (; branch < statement.expressions.size(); ++branch) {
      INGOT_ASSIGN(Value condition, evaluate(statement.expressions[branch]));
      if (condition.isTrue())
        break;
    }
    return branch < statement.blocks.size() ? run(statement.blocks[branch]) : Flow::Next;
  }

  /// The items of a loop that meet its condition, as a list.
  Result<Value> loopItems(const Statement &statement) {
    INGOT_ASSIGN(Value sequence, evaluate(statement.expressions[1]));
    bool hasCondition = statement.expressions.size() > 2;
    if (sequence.asList() && !hasCondition)
      return sequence;
    INGOT_ASSIGN(std::vector<Value> items, itemsOf(sequence, context.budget));
    if (!hasCondition)
      return Value::list(std::move(items));
    std::vector<Value> kept;
    ScopeGuard guard(scope, scope);
    for (const Value &item : items) {
      INGOT_TRY(assign(statement.expressions[0], item));
      INGOT_ASSIGN(Value condition, evaluate(statement.expressions[2]));
      if (condition.isTrue())
        kept.push_back(item);
    }
    return Value::list(std::move(kept));
  }

  Result<Flow> executeFor(const Statement &statement) {
    INGOT_ASSIGN(Value list, loopItems(statement));
    const std::vector<Value> &items = list.asList()->items;
    // Jinja runs `else` unless some pass has reached the end of the body.
    bool runsElse = true;
    for (size_t index = 0; index < items.size(); ++index) {
      ScopeGuard guard(scope, scope);
      scope->variables["loop"] = Value::loop({list, index});
      INGOT_TRY(assign(statement.expressions[0], items[index]));
      std::pair before(output.size(), namespaceWrites);
      INGOT_ASSIGN(Flow flow, run(statement.blocks[0]));
      if (flow == Flow::Break)
        break;
      runsElse = runsElse && flow == Flow::Continue;
      // This pass changed nothing and did not look at its item, so the others would do the same.
      if (mayIdle(statement) && !scope->wasRead &&
          before == std::pair(output.size(), namespaceWrites))
        break;
    }
    return runsElse ? runScoped(statement.blocks[1]) : Flow::Next;
  }

  Result<Value> evaluate(const Expression &expression) {
    return step(expression.line, [&] { return compute(expression); });
  }

  Result<Value> compute(const Expression &expression) {
    using Kind = Expression::Kind;
    if (expression.kind == Kind::Literal)
      return expression.literal;
    if (expression.kind == Kind::Variable)
      return lookUp(expression.name);
    if (expression.kind == Kind::List || expression.kind == Kind::Tuple ||
        expression.kind == Kind::Dict)
      return computeContainer(expression);
    INGOT_ASSIGN(Value first, evaluate(expression.operands[0]));
    return applyTo(first, expression);
  }

  /// Finishes an expression whose first operand has the value `first`.
  Result<Value> applyTo(const Value &first, const Expression &expression) {
    using Kind = Expression::Kind;
    std::span<const Expression> others = std::span(expression.operands).subspan(1);
    switch (expression.kind) {
    case Kind::Attribute:
      return getAttribute(first, expression.name);
    case Kind::Not:
      return Value::boolean(!first.isTrue());
    case Kind::Sign:
      return applySign(expression.name, first);
    case Kind::And:
      return first.isTrue() ? evaluate(others[0]) : first;
    case Kind::Or:
      return first.isTrue() ? first : evaluate(others[0]);
    case Kind::Conditional:
      return evaluate(others[first.isTrue() ? 0 : 1]);
    case Kind::Comparison:
      return computeComparison(first, expression);
    case Kind::Item: {
      INGOT_ASSIGN(Value key, evaluate(others[0]));
      return getItem(first, key, context.budget);
    }
    case Kind::Arithmetic: {
      INGOT_ASSIGN(Value second, evaluate(others[0]));
      return applyArithmetic(expression.name, first, second, context.budget);
    }
    case Kind::Slice: {
      INGOT_ASSIGN(std::vector<Value> bounds, evaluateAll(others));
      return getSlice(first, bounds[0], bounds[1], bounds[2], context.budget);
    }
    default:
      return computeCall(first, expression);
    }
  }

  Value lookUp(std::string_view name) const {
    for (const Scope *place = scope.get(); place; place = place->parent.get())
      if (auto found = place->variables.find(name); found != place->variables.end()) {
        place->wasRead = true;
        return found->second;
      }
    if (const Value *input = inputs.find(name))
      return *input;
    const Builtin *global = findGlobal(name);
    return global ? Value::function({.builtin = global}) : Value::undefined(name);
  }

  Result<std::vector<Value>> evaluateAll(std::span<const Expression> expressions) {
    std::vector<Value> values;
    for (const Expression &expression : expressions) {
      INGOT_ASSIGN(Value value, evaluate(expression));
      values.push_back(std::move(value));
    }
    return values;
  }

  Result<Value> computeContainer(const Expression &expression) {
    INGOT_TRY(context.budget.spend(stepsPerAllocation));
    INGOT_ASSIGN(std::vector<Value> values, evaluateAll(expression.operands));
    if (expression.kind != Expression::Kind::Dict) {
      bool isTuple = expression.kind == Expression::Kind::Tuple;
      return Value::list(std::move(values), isTuple ? ListKind::Tuple : ListKind::List);
    }
    Dict entries;
    for (size_t index = 0; index < values.size(); index += 2) {
      INGOT_TRY(context.budget.spendBytes(values[index].textBytes()));
      INGOT_TRY(entries.set(values[index], values[index + 1]));
    }
    return Value::dict(std::move(entries));
  }

  Result<Value> computeComparison(Value left, const Expression &chain) {
    for (size_t index = 0; index < chain.labels.size(); ++index) {
      INGOT_ASSIGN(Value right, evaluate(chain.operands[index + 1]));
      INGOT_ASSIGN(bool holds, applyComparison(chain.labels[index], left, right, context.budget));
      if (!holds)
        return Value::boolean(false);
      left = std::move(right);
    }
    return Value::boolean(true);
  }

  Result<Arguments> evaluateArguments(const Expression &call) {
    Arguments arguments;
    INGOT_ASSIGN(arguments.positional, evaluateAll(std::span(call.operands).subspan(1)));
    size_t positionalCount = arguments.positional.size() - call.labels.size();
    for (size_t index = 0; index < call.labels.size(); ++index)
      arguments.keywords.emplace_back(call.labels[index],
                                      std::move(arguments.positional[positionalCount + index]));
    arguments.positional.resize(positionalCount);
    return arguments;
  }

  /// A call of the function `first`, or a filter or test applied to it.
  Result<Value> computeCall(const Value &first, const Expression &call) {
    INGOT_ASSIGN(Arguments arguments, evaluateArguments(call));
    if (call.kind != Expression::Kind::Call) {
      bool isFilter = call.kind == Expression::Kind::Filter;
      INGOT_ASSIGN(const Builtin *builtin, isFilter ? findFilter(call.name) : findTest(call.name));
      return (*builtin)(first, arguments, context);
    }
    const Function *function = first.asFunction();
    if (!function)
      return fail("cannot call {}", first.describe());
    if (function->builtin)
      return (*function->builtin)(function->self, arguments, context);
    return callMacro(*function, arguments);
  }

  Result<Value> callMacro(const Function &function, const Arguments &arguments) {
    const Statement &macro = *function.macro;
    if (function.scope.expired())
      return fail("the macro '{}' is called after the block that defines it", macro.name);
    std::vector<std::string_view> parameters(macro.parameters.begin(), macro.parameters.end());
    INGOT_TRY(context.budget.spend(parameters.size() * (1 + arguments.keywords.size())));
    INGOT_ASSIGN(auto bound, bindArguments(macro.name, parameters, arguments));
    ScopeGuard guard(scope, function.scope.lock());
    for (size_t index = 0; index < parameters.size(); ++index) {
      INGOT_ASSIGN(Value value, bound[index] ? *bound[index] : evaluate(macro.expressions[index]));
      scope->variables[parameters[index]] = std::move(value);
    }
    return capture(macro.blocks[0]);
  }

  const Dict &inputs;
  Context context;
  std::shared_ptr<Scope> scope;
  std::string output;
  size_t namespaceWrites = 0;
  int depth = 0;
  int failedLine = 0;
};

} // namespace

Result<std::string> render(const Block &body, const Dict &variables) {
  return Evaluator(variables).render(body);
}

} // namespace ingot::jinja
