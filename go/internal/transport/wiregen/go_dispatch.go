package main

import "fmt"

func goDispatch(s *schema) *printer {
	p := newGoFile("wire")
	goHandlers(p, s)
	goKindTest(p, s, "HasNoReply", "the store sends nothing back for", func(r request) bool { return r.NoReply })
	goKindTest(p, s, "IsLasting", "a client that has given up cannot undo", func(r request) bool { return r.Lasting })
	goKindTest(p, s, "NamesQueue", "a Spec is the first field of", request.namesQueue)
	p.comment("", `Dispatch decodes a request and calls the handler's method for its kind. It returns the error that
		the caller must send as the reply, if any. It drops a malformed request that has no reply.`)
	p.line("func Dispatch(h Handler, q QueueHandler, kind, number uint32, body *Reader) error {\nswitch kind {")
	for _, r := range s.Requests {
		p.line("case KindOf%s:\nrequest := Read%[1]sRequest(body)", r.Name)
		if r.NoReply {
			p.line("if body.Err() == nil {\n%s\n}\nreturn nil", goCall(r))
		} else {
			p.line("if body.Err() != nil {\nreturn body.Err()\n}\n%s", goCall(r))
		}
	}
	p.line("}\nreturn Errorf(Unimplemented, %q, kind)\n}", "this store does not know requests of kind %d")
	return p
}

func goHandlers(p *printer, s *schema) {
	p.comment("", `A Handler serves requests. Each method gets the number in the frame's header, and must copy any ids
		or bytes of the request that it keeps. A method that can return an error either does so, or else replies, at
		once or later.`)
	p.line("type Handler interface {")
	p.line("// Answer sends err, or else the reply, which is nil if it is empty.")
	p.line("Answer(number uint32, reply interface{ Append(Frame) Frame }, err error)")
	p.line("// Await records how to cancel a request, unless cancel is nil.\nAwait(number uint32, cancel func())\n")
	for _, r := range s.Requests {
		if !r.Queues {
			p.line("Handle%s(number uint32, request %[1]sRequest) %s", r.Name, goResults(r))
		}
	}
	p.line("}\n")
	p.comment("", `A QueueHandler serves the requests that need no help from the connection. A method with a done
		function calls it once, and returns nil or else how to cancel its wait.`)
	p.line("type QueueHandler interface {")
	for _, r := range s.Requests {
		if r.Waits {
			p.line("%s(number uint32, request %[1]sRequest, done func(%s)) (cancel func())", r.Name, goResults(r))
		} else if r.Queues {
			p.line("%s(request %[1]sRequest) (%s)", r.Name, goResults(r))
		}
	}
	p.line("}\n")
}

func goResults(r request) string {
	switch {
	case r.NoReply:
		return ""
	case r.Queues && len(r.Reply) > 0:
		return r.Name + "Reply, error"
	}
	return "error"
}

// goCall returns the statements that serve a request.
func goCall(r request) string {
	results, parameters, reply := "err", "err error", "nil"
	if len(r.Reply) > 0 {
		results, parameters, reply = "reply, err", "reply "+r.Name+"Reply, err error", "reply"
	}
	answer := fmt.Sprintf("h.Answer(number, %s, err)", reply)
	switch {
	case !r.Queues && r.NoReply:
		return fmt.Sprintf("h.Handle%s(number, request)", r.Name)
	case !r.Queues:
		return fmt.Sprintf("return h.Handle%s(number, request)", r.Name)
	case r.NoReply:
		return fmt.Sprintf("q.%s(request)", r.Name)
	case r.Waits:
		const call = "h.Await(number, q.%s(number, request, func(%s) {\n%s\n}))\nreturn nil"
		return fmt.Sprintf(call, r.Name, parameters, answer)
	}
	return fmt.Sprintf("%s := q.%s(request)\n%s\nreturn nil", results, r.Name, answer)
}

func goKindTest(p *printer, s *schema, name, meaning string, holds func(request) bool) {
	p.line("// %s reports whether %s this kind of request.", name, meaning)
	p.line("func %s(kind uint32) bool {\nswitch kind {", name)
	for _, r := range s.Requests {
		if holds(r) {
			p.line("case KindOf%s:\nreturn true", r.Name)
		}
	}
	p.line("}\nreturn false\n}\n")
}
