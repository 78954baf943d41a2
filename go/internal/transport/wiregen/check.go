package main

import (
	"errors"
	"fmt"
	"slices"
)

// check refuses a schema from which we would generate code that compiles but misreads frames.
func (s *schema) check() error {
	for _, e := range s.Enums {
		if err := e.check(); err != nil {
			return fmt.Errorf("enum %s: %w", e.Name, err)
		}
	}
	for i, m := range s.Structs {
		earlier := schema{Enums: s.Enums, Structs: s.Structs[:i]}
		if err := earlier.checkFields(m.Fields); err != nil {
			return fmt.Errorf("struct %s: %w", m.Name, err)
		}
	}
	for _, r := range s.Requests {
		err := errors.Join(s.checkFields(r.Fields), s.checkFields(r.Reply))
		switch {
		case r.Doc == "":
			err = errors.New("it has no doc")
		case r.NoReply && len(r.Reply) > 0:
			err = errors.New("it has both no_reply and a reply")
		}
		if err != nil {
			return fmt.Errorf("request %s: %w", r.Name, err)
		}
	}
	return nil
}

func (e enum) check() error {
	if e.Type != "u8" && e.Type != "u32" {
		return fmt.Errorf("its type must be u8 or u32, not %q", e.Type)
	}
	taken := map[uint32]bool{}
	for _, v := range e.Values {
		if taken[v.Value] {
			return fmt.Errorf("value %d is taken", v.Value)
		}
		taken[v.Value] = true
	}
	return nil
}

func (s *schema) checkFields(fields []field) error {
	var previous field
	for _, f := range sent(fields) {
		err := s.checkType(f.Type)
		if err == nil && s.readsToEnd(previous.Type) {
			err = fmt.Errorf("it follows %s, which must come last", previous.Name)
		}
		if err != nil {
			return fmt.Errorf("field %s: %w", f.Name, err)
		}
		previous = f
	}
	return nil
}

func (s *schema) checkType(t fieldType) error {
	if item, ok := t.item(); ok {
		if err := s.checkType(item); err != nil {
			return err
		}
		if s.readsToEnd(item) || s.leastSize(item) == 0 {
			return fmt.Errorf("%s cannot be an item, because a reader could not tell where it ends", item)
		}
		return nil
	}
	if _, ok := primitives[t]; !ok && s.findEnum(t) == nil && s.findStruct(t) == nil {
		return fmt.Errorf("type %q is not defined above it", t)
	}
	return nil
}

// readsToEnd reports whether decoding a t depends on where the body ends.
func (s *schema) readsToEnd(t fieldType) bool {
	if m := s.findStruct(t); m != nil {
		return slices.ContainsFunc(m.Fields, func(f field) bool { return s.readsToEnd(f.Type) })
	}
	return t == "rest" || t.repeated()
}
