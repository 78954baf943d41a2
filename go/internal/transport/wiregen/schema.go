package main

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A schema is the contents of protocol.yaml. A key that is not spelled out here is the field's name in lower case.
type schema struct {
	Constants []constant
	Layouts   []layout
	Enums     []enum
	Structs   []message
	Requests  []request
}

type constant struct{ Name, Type, Value, Doc string }

type enum struct {
	Name, Type, Doc string
	Values          []enumValue
	// GoPrefix starts the name of each Go constant.
	GoPrefix string `yaml:"go_prefix"`
	// CCPublic puts the enum in the C++ client's public namespace.
	CCPublic bool `yaml:"cc_public"`
}

type enumValue struct {
	Name, Doc string
	Value     uint32
	// Text is how the value is printed.
	Text string
	// ItemSize is the size in bytes of one item of a dtype.
	ItemSize int `yaml:"item_size"`
	// GoName replaces the name in Go.
	GoName string `yaml:"go_name"`
}

// A message is a struct, or the body of a request or reply.
type message struct {
	Name, Doc string
	Fields    []field
	// Variants makes it a union of these structs. It then has no fields.
	Variants []string
	// CCDecoded gives C++ a decoder for a struct that no reply contains.
	CCDecoded bool `yaml:"cc_decoded"`
}

type request struct {
	Name, Doc string
	// kind is the number in a frame's header. It counts from 1, in the schema's order.
	kind int
	// Reply may be left out if the reply's body is empty.
	Fields, Reply []field
	// NoReply says that the store sends nothing back, not even an error.
	NoReply bool `yaml:"no_reply"`
	// Lasting says that a client cannot undo the request, if the store carries it out after the client has given up.
	Lasting bool
	// Queues has the store pass the request straight to the method of package queues that has its name. If the request
	// starts with a spec, Python gets a function that makes it. Waits says that the method may answer later.
	Queues, Waits bool
}

type field struct {
	Name, Doc string
	Type      fieldType
	// GoEmbedded embeds the field's struct in Go.
	GoEmbedded bool `yaml:"go_embedded"`
	// GoOnly fields are in the Go struct, but never travel.
	GoOnly bool `yaml:"go_only"`
	// CCName replaces the name in C++, and CCDefault is the field's initial value there.
	CCName    string `yaml:"cc_name"`
	CCDefault string `yaml:"cc_default"`
	// CCView has C++ refer to the caller's text or list instead of copying it. It is only for requests.
	CCView bool `yaml:"cc_view"`
	// CCEncoded has C++ take the field as bytes that are already encoded. It is only for requests.
	CCEncoded bool `yaml:"cc_encoded"`
}

// A fieldType is one of those that the top of protocol.yaml lists.
type fieldType string

// item returns the type of the items, if t is a list or is repeated.
func (t fieldType) item() (fieldType, bool) {
	wrapper, item, _ := strings.Cut(string(t), " ")
	return fieldType(item), wrapper == "list" || wrapper == "repeated"
}

func (t fieldType) repeated() bool { return strings.HasPrefix(string(t), "repeated ") }

// A primitive is a type whose codec is written by hand in each language.
type primitive struct {
	leastSize int
	goType    string
	goMethod  string // Both wire.Frame and wire.Reader have a method of this name.
	ccType    string
}

var primitives = map[fieldType]primitive{
	"u8":     {1, "uint8", "U8", "uint8_t"},
	"u32":    {4, "uint32", "U32", "uint32_t"},
	"u64":    {8, "uint64", "U64", "uint64_t"},
	"i32":    {4, "int32", "I32", "int32_t"},
	"i64":    {8, "int64", "I64", "int64_t"},
	"int":    {8, "int", "Int", "int64_t"},
	"bool":   {1, "bool", "Bool", "bool"},
	"text":   {4, "string", "Text", "std::string"},
	"id":     {20, "ID", "ID", "ObjectId"},
	"ids":    {4, "[]ID", "IDs", "std::vector<ObjectId>"},
	"handle": {8, "Handle", "Handle", "uint64_t"},
	"shape":  {5, "Shape", "Shape", "std::optional<std::vector<int64_t>>"},
	"rest":   {0, "[]byte", "Rest", "std::string_view"},
}

func parseSchema(source []byte) (*schema, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(source))
	decoder.KnownFields(true)
	s := new(schema)
	err := decoder.Decode(s)
	if err == nil {
		err = errors.Join(s.check(), s.place())
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", schemaPath, err)
	}
	for i := range s.Requests {
		s.Requests[i].kind = i + 1
	}
	// Adding a million keeps it apart from the first releases' versions, which were 1 and 2.
	version := strconv.Itoa(int(1_000_000 + crc32.ChecksumIEEE(source)%9_000_000))
	s.Constants = append(s.Constants, constant{"version", "u32", version, "A client and its store must have the same."})
	return s, nil
}

func (r request) body() message {
	return message{Name: r.Name + "Request", Doc: r.Name + "Request " + lowerFirst(r.Doc), Fields: r.Fields}
}

// reply returns false if there is no reply, or if its body is empty.
func (r request) reply() (message, bool) {
	doc := fmt.Sprintf("%sReply answers %[1]sRequest.", r.Name)
	return message{Name: r.Name + "Reply", Doc: doc, Fields: r.Reply}, len(r.Reply) > 0
}

// sent returns the fields that travel.
func sent(fields []field) []field {
	return slices.DeleteFunc(slices.Clone(fields), func(f field) bool { return f.GoOnly })
}

func (s *schema) findEnum(t fieldType) *enum {
	if i := slices.IndexFunc(s.Enums, func(e enum) bool { return e.Name == string(t) }); i >= 0 {
		return &s.Enums[i]
	}
	return nil
}

func (s *schema) findStruct(t fieldType) *message {
	if i := slices.IndexFunc(s.Structs, func(m message) bool { return m.Name == string(t) }); i >= 0 {
		return &s.Structs[i]
	}
	return nil
}

// unionOf returns the union that has this variant, and the number that stands for the variant there. It may be nil.
func (s *schema) unionOf(variant string) (union *message, tag int) {
	for i, m := range s.Structs {
		if tag := slices.Index(m.Variants, variant); tag >= 0 {
			return &s.Structs[i], tag
		}
	}
	return nil, 0
}

func (s *schema) isUnion(t fieldType) bool {
	m := s.findStruct(t)
	return m != nil && m.Variants != nil
}

func (r request) namesQueue() bool { return len(r.Fields) > 0 && r.Fields[0].Type == "Spec" }

// leastSize is the fewest bytes that encode a t. Decoders check a list's count against it before they allocate.
func (s *schema) leastSize(t fieldType) (size int) {
	if _, ok := t.item(); ok && !t.repeated() {
		return primitives["u32"].leastSize
	}
	if e := s.findEnum(t); e != nil {
		return primitives[fieldType(e.Type)].leastSize
	}
	if m := s.findStruct(t); m != nil {
		for _, f := range sent(m.Fields) {
			size += s.leastSize(f.Type)
		}
		return size
	}
	return primitives[t].leastSize
}
