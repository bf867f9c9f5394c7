// Fuzzes chat templates. The parts of the input are a template and its variables, in JSON.
#include "tests/fuzz/Target.h"
#include "text/jinja/Evaluator.h"
#include "text/jinja/JsonReader.h"
#include "text/jinja/Limits.h"
#include "text/jinja/Parser.h"

namespace ingot::fuzz {

const bool takesText = true;

Status tryInput(std::string_view input) {
  INGOT_ASSIGN(jinja::Block body, jinja::parse(takePart(input)));
  INGOT_ASSIGN(jinja::Value variables, jinja::parseJson(input.empty() ? "{}" : input));
  if (!variables.asDict())
    return fail("the variables are no object");
  INGOT_ASSIGN(std::string output, jinja::render(body, *variables.asDict()));
  require(output.size() <= jinja::maxValueBytes, "the output keeps to its limit");
  return {};
}

} // namespace ingot::fuzz
