// Reads the parts of a value: attributes, items, slices, and what a loop over it yields.
#pragma once

#include "text/jinja/Limits.h"
#include "text/jinja/Value.h"

namespace ingot::jinja {

/// `object.name`: a method before an item of that name. What is absent is undefined.
Result<Value> getAttribute(const Value &object, std::string_view name);

/// `object[key]`: an item before a method of that name. What is absent is undefined.
Result<Value> getItem(const Value &object, const Value &key, Budget &budget);

/// Each bound is an integer or none.
Result<Value> getSlice(const Value &object, const Value &start, const Value &stop,
                       const Value &step, Budget &budget);

/// A list's items, a dict's keys or a string's characters.
Result<std::vector<Value>> itemsOf(const Value &value, Budget &budget);

/// A dict's entries, each as a tuple.
Result<std::vector<Value>> pairsOf(const Dict &dict, Budget &budget);

/// The length of Python's `range`. `step` must not be 0.
uint64_t rangeLength(int64_t start, int64_t stop, int64_t step);

} // namespace ingot::jinja
