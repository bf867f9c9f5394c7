#include "compiler/onnx/ModelFile.h"

#include "support/FileState.h"
#include "support/MappedFile.h"
#include "support/weights/Overlaps.h"

#include <fmt/format.h>
#include <google/protobuf/wire_format_lite.h>
#include <onnx/onnx_pb.h>

#include <charconv>
#include <deque>

namespace fs = std::filesystem;
namespace proto = ::onnx;

namespace ingot::onnx {
namespace {

using google::protobuf::internal::WireFormatLite;

// Fields that are newer than the schema which is linked.
constexpr int nodeOverloadField = 8;
constexpr int functionDefaultsField = 11;
constexpr int functionOverloadField = 13;

/// A field takes two bytes in the file, and up to a few hundred once it is parsed.
constexpr int64_t maxFields = 2'000'000;

/// Adds the fields of a message, and of those within it, to `count`. Stops past the limit, and at
/// damage, which the parser reports.
void countFields(std::string_view bytes, const google::protobuf::Descriptor &type, int depth,
                 int64_t &count) {
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t *>(bytes.data()),
                                                static_cast<int>(bytes.size()));
  if (depth > 2 * stream.GetDefaultRecursionLimit())
    return;
  for (uint32_t tag = stream.ReadTag(); tag != 0 && ++count <= maxFields; tag = stream.ReadTag()) {
    int number = WireFormatLite::GetTagFieldNumber(tag), length = 0;
    const auto *field = type.FindFieldByNumber(number);
    const auto *inner = field ? field->message_type() : nullptr;
    if (&type == proto::FunctionProto::descriptor() && number == functionDefaultsField)
      inner = proto::AttributeProto::descriptor();
    if (!inner ||
        tag != WireFormatLite::MakeTag(number, WireFormatLite::WIRETYPE_LENGTH_DELIMITED)) {
      if (!WireFormatLite::SkipField(&stream, tag))
        return;
    } else if (stream.ReadVarintSizeAsInt(&length) && stream.Skip(length)) {
      countFields(bytes.substr(stream.CurrentPosition() - length, length), *inner, depth + 1,
                  count);
    } else {
      return;
    }
  }
}

/// Parses all of a message but the length-delimited field `number`, whose values it returns as
/// views of `bytes`. Protobuf itself would copy them, and with them every weight.
Result<std::vector<std::string_view>> parseWithout(int number, std::string_view bytes,
                                                   google::protobuf::Message &message) {
  auto damaged = [] { return fail("is not an ONNX model, or is damaged or truncated"); };
  auto size = static_cast<int>(bytes.size());
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t *>(bytes.data()),
                                                size);
  std::vector<std::string_view> values;
  std::string rest;
  while (stream.CurrentPosition() < size) {
    int start = stream.CurrentPosition(), length = 0;
    uint32_t tag = stream.ReadTag();
    if (tag == WireFormatLite::MakeTag(number, WireFormatLite::WIRETYPE_LENGTH_DELIMITED)) {
      if (!stream.ReadVarintSizeAsInt(&length) || !stream.Skip(length))
        return damaged();
      values.push_back(bytes.substr(stream.CurrentPosition() - length, length));
    } else if (WireFormatLite::SkipField(&stream, tag)) {
      rest += bytes.substr(start, stream.CurrentPosition() - start);
    } else {
      return damaged();
    }
  }
  if (!message.MergeFromString(rest))
    return damaged();
  return values;
}

std::vector<std::string> newerField(const google::protobuf::Message &message, int number) {
  std::vector<std::string> values;
  const auto &fields = message.GetReflection()->GetUnknownFields(message);
  for (int index = 0; index < fields.field_count(); ++index)
    if (const auto &field = fields.field(index);
        field.number() == number && field.type() == field.TYPE_LENGTH_DELIMITED)
      values.push_back(field.length_delimited());
  return values;
}

std::string overloadOf(const google::protobuf::Message &message, int number) {
  std::vector<std::string> values = newerField(message, number);
  return values.empty() ? "" : values.back();
}

std::string domainOf(const std::string &written) { return written == "ai.onnx" ? "" : written; }

template <class Message>
Opsets opsetsOf(const Message &message) {
  Opsets opsets;
  for (const proto::OperatorSetIdProto &opset : message.opset_import())
    opsets[domainOf(opset.domain())] = opset.version();
  return opsets;
}

/// The bytes of a tensor whose values are in a typed field, or in `raw_data` itself.
std::string inlineBytes(const proto::TensorProto &tensor, int bits) {
  std::string bytes = tensor.raw_data();
  auto append = [&](const auto &values) {
    for (auto value : values)
      bytes.append(reinterpret_cast<const char *>(&value),
                   std::min<size_t>((bits + 7) / 8, sizeof(value)));
  };
  append(tensor.float_data());
  append(tensor.int32_data());
  append(tensor.int64_data());
  append(tensor.double_data());
  append(tensor.uint64_data());
  return bytes;
}

InputDefinition readInput(const proto::ValueInfoProto &source) {
  const proto::TypeProto::Tensor &type = source.type().tensor_type();
  InputDefinition input = {source.name(), type.elem_type()};
  if (!type.has_shape())
    return input;
  input.shape.emplace();
  for (const auto &size : type.shape().dim())
    if (size.has_dim_value() && size.dim_value() >= 0)
      input.shape->emplace_back(size.dim_value());
    else
      input.shape->emplace_back(size.dim_param());
  return input;
}

bool isInside(const fs::path &file, const fs::path &folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

class Reader {
public:
  Reader(const fs::path &path, MappedFile file) : path(path), file(std::move(file)) {}

  Result<ModelFile> read() {
    model.files = {path};
    proto::ModelProto source;
    INGOT_ASSIGN(auto graphs, parseWithout(source.kGraphFieldNumber, file.text(), source));
    if (graphs.size() != 1)
      return fail("is not an ONNX model: it has {} graphs instead of one", graphs.size());
    model.opsets = opsetsOf(source);

    proto::GraphProto graph;
    INGOT_ASSIGN(auto initializers, parseWithout(graph.kInitializerFieldNumber, graphs[0], graph));
    INGOT_ASSIGN(model.graph, readGraph(graph));
    for (std::string_view bytes : initializers) {
      proto::TensorProto tensor;
      INGOT_ASSIGN(auto raw, parseWithout(tensor.kRawDataFieldNumber, bytes, tensor));
      INGOT_ASSIGN(model.graph.initializers.emplace_back(),
                   readTensor(tensor, raw.empty() ? "" : raw.back()));
    }
    for (const proto::FunctionProto &function : source.functions())
      INGOT_TRY(readFunction(function));
    for (const auto &[identity, external] : externalFiles)
      INGOT_TRY(refuseOverlaps(external.location, external.extents));
    return std::move(model);
  }

private:
  struct ExternalFile {
    std::string location;
    std::shared_ptr<MappedFile> data;
    std::vector<TensorExtent> extents;
  };

  Status readFunction(const proto::FunctionProto &source) {
    FunctionDefinition &function = model.functions[{domainOf(source.domain()), source.name(),
                                                    overloadOf(source, functionOverloadField)}];
    function = {{source.name()}, opsetsOf(source)};
    for (const std::string &name : source.input())
      function.body.inputs.push_back({name});
    function.body.outputs.assign(source.output().begin(), source.output().end());
    for (const proto::NodeProto &node : source.node()) {
      INGOT_ASSIGN(function.body.nodes.emplace_back(), readNode(node));
    }
    for (const std::string &bytes : newerField(source, functionDefaultsField)) {
      proto::AttributeProto attribute;
      if (!attribute.ParseFromString(bytes))
        return fail("the function '{}' has a damaged attribute", source.name());
      INGOT_ASSIGN(function.defaults[attribute.name()], readAttribute(attribute));
    }
    return {};
  }

  /// Protobuf's own limit on nesting bounds the recursion through attributes.
  Result<GraphDefinition> readGraph(const proto::GraphProto &source) {
    if (source.sparse_initializer_size() > 0)
      return fail("the initializer '{}' is sparse; only dense ones are supported",
                  source.sparse_initializer(0).values().name());
    GraphDefinition graph = {source.name()};
    for (const proto::ValueInfoProto &input : source.input())
      graph.inputs.push_back(readInput(input));
    for (const proto::ValueInfoProto &output : source.output())
      graph.outputs.push_back(output.name());
    for (const proto::TensorProto &tensor : source.initializer()) {
      INGOT_ASSIGN(graph.initializers.emplace_back(), readTensor(tensor));
    }
    for (const proto::NodeProto &node : source.node()) {
      INGOT_ASSIGN(graph.nodes.emplace_back(), readNode(node));
    }
    return graph;
  }

  Result<NodeDefinition> readNode(const proto::NodeProto &source) {
    NodeDefinition node = {domainOf(source.domain()),
                           source.op_type(),
                           overloadOf(source, nodeOverloadField),
                           source.name(),
                           {source.input().begin(), source.input().end()},
                           {source.output().begin(), source.output().end()}};
    for (const proto::AttributeProto &attribute : source.attribute()) {
      INGOT_ASSIGN(node.attributes[attribute.name()], readAttribute(attribute));
    }
    return node;
  }

  Result<Attribute> readAttribute(const proto::AttributeProto &source) {
    if (!source.ref_attr_name().empty())
      return Attribute{Attribute::Reference{source.ref_attr_name()}};
    switch (source.type()) {
    case proto::AttributeProto::INT:
      return Attribute{source.i()};
    case proto::AttributeProto::FLOAT:
      return Attribute{source.f()};
    case proto::AttributeProto::STRING:
      return Attribute{source.s()};
    case proto::AttributeProto::INTS:
      return Attribute{std::vector<int64_t>(source.ints().begin(), source.ints().end())};
    case proto::AttributeProto::FLOATS:
      return Attribute{std::vector<float>(source.floats().begin(), source.floats().end())};
    case proto::AttributeProto::TENSOR: {
      INGOT_ASSIGN(StoredTensor tensor, readTensor(source.t()));
      return Attribute{std::move(tensor)};
    }
    case proto::AttributeProto::GRAPH: {
      INGOT_ASSIGN(GraphDefinition graph, readGraph(source.g()));
      return Attribute{std::make_shared<GraphDefinition>(std::move(graph))};
    }
    default:
      return Attribute{};
    }
  }

  /// `mapped` is the tensor's `raw_data`, where that was left in the file.
  Result<StoredTensor> readTensor(const proto::TensorProto &source, std::string_view mapped = {}) {
    StoredTensor tensor = {
        source.name(), source.data_type(), {source.dims().begin(), source.dims().end()}};
    int bits = dataType(tensor.type).bits;
    if (bits == 0)
      return tensor;
    int64_t room = int64_t{1} << 56, count = 1;
    for (int64_t size : tensor.shape) {
      if (size < 0 || size > room)
        return fail("the tensor '{}' has the impossible shape [{}]", tensor.name,
                    fmt::join(tensor.shape, ", "));
      room /= std::max<int64_t>(size, 1);
      count *= size;
    }
    uint64_t size = (count * bits + 7) / 8;

    if (source.data_location() == proto::TensorProto::EXTERNAL) {
      if (Status found = findExternal(source, size, tensor); !found)
        return fail("the tensor '{}' {}", tensor.name, found.error().message);
    } else if (!mapped.empty()) {
      tensor.bytes = std::as_bytes(std::span(mapped));
      tensor.owner = std::make_shared<MappedFile>(file);
    } else {
      auto bytes = std::make_shared<std::string>(inlineBytes(source, bits));
      tensor.bytes = std::as_bytes(std::span(*bytes));
      tensor.owner = bytes;
    }
    if (tensor.bytes.size() != size)
      return fail("the tensor '{}' has {} bytes, but {} of shape [{}] takes {}", tensor.name,
                  tensor.bytes.size(), dataType(tensor.type).name, fmt::join(tensor.shape, ", "),
                  size);
    return tensor;
  }

  Status findExternal(const proto::TensorProto &source, uint64_t size, StoredTensor &tensor) {
    std::string location;
    uint64_t offset = 0;
    for (const proto::StringStringEntryProto &entry : source.external_data()) {
      const std::string &text = entry.value();
      if (entry.key() == "location")
        location = text;
      if (entry.key() != "offset" && entry.key() != "length")
        continue;
      const char *last = text.data() + text.size();
      auto [end, error] =
          std::from_chars(text.data(), last, entry.key() == "offset" ? offset : size);
      if (error != std::errc() || end != last)
        return fail("has the {} '{}', which is not a number of bytes", entry.key(), text);
    }
    ExternalFile *&external = locations[location];
    if (!external) {
      INGOT_ASSIGN(external, openExternal(location));
    }
    const std::shared_ptr<MappedFile> &data = external->data;
    uint64_t fileSize = data->bytes().size();
    if (offset > fileSize || size > fileSize - offset)
      return fail("needs {} bytes at offset {} of {}, but that file has {} bytes: it is truncated",
                  size, offset, location, fileSize);
    tensor.bytes = data->bytes().subspan(offset, size);
    tensor.owner = data;
    external->extents.push_back({externalNames.emplace_back(tensor.name), offset, size});
    return {};
  }

  Result<ExternalFile *> openExternal(const std::string &location) {
    if (location.empty() || location.find('\0') != std::string::npos)
      return fail("has external data with no valid location");
    fs::path relative = fs::path(location).lexically_normal();
    fs::path named = path.parent_path() / relative;
    // In a Hugging Face cache, the model and its data are both links into one other folder.
    std::error_code ignored;
    fs::path real = fs::weakly_canonical(fs::absolute(named), ignored);
    bool staysInside = real.empty() ||
                       isInside(real, fs::canonical(fs::absolute(path).parent_path(), ignored)) ||
                       isInside(real, fs::canonical(path, ignored).parent_path());
    if (relative.is_absolute() || *relative.begin() == ".." || !staysInside)
      return fail("has its data at '{}', which is outside the model's folder", location);
    Result<MappedFile> opened = MappedFile::open(named);
    if (!opened)
      return fail("has external data that is missing: {}", opened.error().message);
    // Links can lead to a file whose real path is too long to be resolved.
    if (real.empty())
      return fail("has its data at '{}', which may be outside the model's folder: its links cannot "
                  "be resolved",
                  location);
    model.files.push_back(named);
    std::optional<FileState> state = stateOf(named);
    if (!state)
      return fail("has external data that is missing: {}", named.string());
    ExternalFile first = {location, std::make_shared<MappedFile>(std::move(*opened))};
    return &externalFiles.try_emplace({state->identity.device, state->identity.inode}, first)
                .first->second;
  }

  fs::path path;
  MappedFile file;
  ModelFile model;
  /// By device and inode, since several locations may lead to one file.
  std::map<std::pair<uint64_t, uint64_t>, ExternalFile> externalFiles;
  std::map<std::string, ExternalFile *> locations;
  /// What the extents' names view.
  std::deque<std::string> externalNames;
};

} // namespace

DataType dataType(int64_t code) {
  using enum DataType::Kind;
  static constexpr auto types = std::to_array<DataType>({{"undefined"},
                                                         {"float", 32},
                                                         {"uint8", 8, Unsigned},
                                                         {"int8", 8, Signed},
                                                         {"uint16", 16, Unsigned},
                                                         {"int16", 16, Signed},
                                                         {"int32", 32, Signed},
                                                         {"int64", 64, Signed},
                                                         {"string"},
                                                         {"bool", 8, Boolean},
                                                         {"float16", 16},
                                                         {"double", 64},
                                                         {"uint32", 32, Unsigned},
                                                         {"uint64", 64, Unsigned},
                                                         {"complex64"},
                                                         {"complex128"},
                                                         {"bfloat16", 16, Brain},
                                                         {"float8e4m3fn"},
                                                         {"float8e4m3fnuz"},
                                                         {"float8e5m2"},
                                                         {"float8e5m2fnuz"},
                                                         {"uint4", 4, Unsigned},
                                                         {"int4", 4, Signed},
                                                         {"float4e2m1"},
                                                         {"float8e8m0"},
                                                         {"uint2"},
                                                         {"int2"}});
  return code >= 0 && code < std::ssize(types) ? types[code] : DataType{"an unknown type"};
}

std::string NodeDefinition::label() const {
  return name.empty() && !outputs.empty() ? outputs.front() : name;
}

const FunctionDefinition *ModelFile::functionOf(const NodeDefinition &node) const {
  auto found = functions.find({node.domain, node.type, node.overload});
  return found == functions.end() ? nullptr : &found->second;
}

Result<ModelFile> readModelFile(const fs::path &path) {
  INGOT_ASSIGN(MappedFile file, MappedFile::open(path));
  if (file.bytes().size() > std::numeric_limits<int>::max())
    return fail("is larger than protobuf's limit of 2 GiB; save it with external data");
  if (file.text().starts_with("version https://git-lfs"))
    return fail("is a Git LFS pointer, not the model; run `git lfs pull`");
  int64_t fields = 0;
  countFields(file.text(), *proto::ModelProto::descriptor(), 0, fields);
  if (fields > maxFields)
    return fail("has more fields than the limit of {}", maxFields);
  return Reader(path, std::move(file)).read();
}

} // namespace ingot::onnx
