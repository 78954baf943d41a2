package queues

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// TestScenarios runs the files in testdata, whose format testdata/README.md gives.
func TestScenarios(t *testing.T) {
	paths := check.Must(filepath.Glob("testdata/*.txt"))
	check.Equal(t, len(paths) > 0, true)
	for _, path := range paths {
		var s *scenario
		for i, line := range strings.Split(string(check.Must(os.ReadFile(path))), "\n") {
			command, wanted, _ := strings.Cut(line, "->")
			switch words := strings.Fields(command); {
			case len(words) == 0 || words[0] == "#":
			case words[0] == "area" || words[0] == "barrier" || words[0] == "sequence":
				s = newScenario(words)
			default:
				if got := s.run(words); !matches(got, wanted) {
					t.Fatalf("%s:%d: %s gave: %s", path, i+1, line, strings.Join(got, " | "))
				}
			}
		}
	}
}

// matches compares events with those that a line expects, in which "..." stands for any text.
func matches(events []string, wanted string) bool {
	patterns := strings.Split(cmp.Or(strings.TrimSpace(wanted), "ok"), " | ")
	return slices.EqualFunc(events, patterns, func(event, pattern string) bool {
		parts := strings.Split(pattern, "...")
		rest, found := strings.CutPrefix(event, parts[0])
		for _, part := range parts[1:] {
			var has bool
			_, rest, has = strings.Cut(rest, part)
			found = found && has
		}
		return found && (rest == "" || strings.HasSuffix(pattern, "..."))
	})
}

type scenario struct {
	*rig
	spec      wire.Spec
	clients   map[string]client
	producers map[string]uint64
	cancels   map[string]Cancel
	line      int
	events    []string
}

// settings picks the words of the form name=number.
func settings(words []string) map[string]int64 {
	found := map[string]int64{}
	for _, word := range words {
		if name, number, is := strings.Cut(word, "="); is {
			found[name] = check.Must(strconv.ParseInt(number, 10, 64))
		}
	}
	return found
}

func newScenario(words []string) *scenario {
	set := settings(words)
	s := &scenario{
		rig: newRig(cmp.Or(set["store"], 1<<20)),
		spec: wire.Spec{
			Name:        "q",
			Capacity:    set["capacity"],
			MemoryLimit: set["memory"],
			Producers:   set["producers"],
		},
		clients:   map[string]client{},
		producers: map[string]uint64{},
		cancels:   map[string]Cancel{},
	}
	if words[0] == "barrier" {
		s.spec.Kind = wire.Barrier
		s.spec.Components = slices.Repeat([]wire.Component{{DType: wire.Int8, Shape: wire.Shape{}}}, 2)
	}
	if words[0] == "sequence" {
		s.spec.Kind, s.spec.Private = wire.Sequence, true
	}
	return s
}

func (s *scenario) client(name string) client {
	c, known := s.clients[name]
	if !known {
		c = s.connect(int32(len(s.clients) + 1))
		c.notify = func(_ uint32, text string) { s.events = append(s.events, name+" hears "+text) }
		s.clients[name] = c
	}
	return c
}

// run carries out one line, and returns what happened.
func (s *scenario) run(words []string) []string {
	s.line++
	s.events = nil
	if words[0] == "sleep" {
		s.sleep(check.Must(time.ParseDuration(words[1])))
		return append(s.events, "ok")
	}
	who, line := words[0], s.line
	answer := func(result any, err error) {
		event := fmt.Sprint(result)
		if err != nil {
			event = fmt.Sprintf("%v: %v", wire.CodeOf(err), err)
		}
		if event = strings.TrimPrefix(event, "out of range: the epoch has "); line != s.line {
			event = who + " gets " + event
		}
		s.events = append(s.events, event)
	}
	if cancel := s.start(who, words[1], words[2:], answer); cancel != nil {
		s.cancels[who], s.events = cancel, append(s.events, "waits")
	}
	s.sleep(0)
	return s.events
}

var actions = map[string]wire.Action{
	"size": wire.ActionSize, "clear": wire.ActionClear, "close": wire.ActionClose, "delete": wire.ActionDelete,
	"close-and-cancel": wire.ActionCloseAndCancel, "join": wire.ActionJoin, "end-epoch": wire.ActionEndEpoch,
	"finish": wire.ActionFinish,
}

func (s *scenario) start(who, verb string, arguments []string, answer func(any, error)) Cancel {
	connection, iterator, _ := strings.Cut(who, ".")
	c, set, spec := s.client(connection), settings(arguments), s.spec
	number := uint64(crc32.ChecksumIEEE([]byte(iterator))) + 1
	acknowledge := func(err error) { answer("ok", err) }
	switch verb {
	case "put":
		tensor := layout.Tensor{
			DType: wire.DType(cmp.Or(set["dtype"], int64(wire.Int8))),
			Shape: []int64{set["size"]},
		}
		spec.Components = []wire.Component{{DType: tensor.DType}}
		value := check.Must(strconv.Atoi(arguments[0]))
		var offer wire.Address = wire.ToArea{}
		if spec.Kind == wire.Sequence {
			offer = wire.ToSequence{Pass: uint64(set["pass"]), Position: int64(value)}
		}
		return c.write(spec, offer, tensor, []int{value}, acknowledge)
	case "supervise", "plan", "lease", "fail", "end-strand", "leave-out", "remark", "progress", "withdraw":
		return s.startInSequence(c, verb, arguments, answer)
	case "insert":
		offer := wire.ToBarrier{Component: check.Must(strconv.Atoi(arguments[0])), Keys: arguments[1:]}
		var values []int
		for _, key := range offer.Keys {
			values = append(values, check.Must(strconv.Atoi(key)))
		}
		return c.write(
			spec,
			offer,
			layout.Tensor{DType: wire.Int8, Shape: []int64{int64(len(values))}},
			values,
			acknowledge,
		)
	case "get", "next":
		has := func(flag string) bool { return slices.Contains(arguments, flag) }
		take := wire.Next{
			Count: cmp.Or(set["count"], 1), Origin: uint64(set["origin"]),
			AllowSmall: has("small"), SkipEmptyEpochs: has("skip-empty"), AwaitIncomplete: has("await-incomplete"),
			UpTo: has("up-to"),
		}
		if verb == "next" {
			take.Reader, take.Iterator = 1, number
		}
		return c.read(spec, take, func(values []int, err error) bool {
			answer(strings.Trim(fmt.Sprint(values), "[]"), err)
			return !has("undo")
		})
	case "remove":
		request := wire.RemoveRequest{Spec: spec, Keys: arguments}
		return c.Remove(c.nextRequest(), request, func(r wire.RemoveReply, err error) {
			answer(fmt.Sprint(r.Removed, " removed"), err)
		})
	case "expiry":
		expiry := check.Must(time.ParseDuration(arguments[0]))
		acknowledge(c.SetExpiry(wire.SetExpiryRequest{Spec: spec, Expiry: int64(expiry)}))
		return nil
	case "report":
		store := s.report()
		answer(fmt.Sprintf("%d expired, %d bytes", store.Queues[0].Expired, store.Used), nil)
		return nil
	case "leave":
		c.leaveIterator(spec.Name, 1, number)
	case "cancel":
		s.cancels[who]()
		return nil
	case "dies":
		c.disconnect()
	default:
		return s.control(c, who, verb, answer)
	}
	acknowledge(nil)
	return nil
}

func (s *scenario) startInSequence(c client, verb string, arguments []string, answer func(any, error)) Cancel {
	set := settings(arguments)
	pass, position, crew := uint64(set["pass"]), set["position"], uint64(cmp.Or(set["crew"], 1))
	switch verb {
	case "supervise":
		answer("ok", c.Supervise(wire.SuperviseRequest{Spec: s.spec, Crew: crew, Workers: set["workers"]}))
	case "plan":
		plan := wire.Plan{Reader: 1, Length: cmp.Or(set["length"], 1<<62), Strands: set["strands"], Skip: set["skip"]}
		plan.Ahead = set["ahead"]
		reply, err := c.Plan(wire.PlanRequest{Spec: s.spec, Pass: pass, Plan: plan, Crew: crew})
		answer(fmt.Sprint("pass ", reply.Pass), err)
	case "lease":
		request := wire.LeaseRequest{
			Spec: s.spec, Crew: crew, Most: cmp.Or(set["most"], 1), Worker: set["worker"],
			Workers: cmp.Or(set["workers"], 1), GiveBack: slices.Contains(arguments, "give-back"),
		}
		return c.Lease(c.nextRequest(), request, func(r wire.LeaseReply, err error) {
			text := fmt.Sprintf("pass %d: %d+%d", r.Lease.Pass, r.Lease.First, r.Lease.Count)
			if r.Lease.Count > 1 && r.Lease.Step > 1 {
				text += fmt.Sprint(" by ", r.Lease.Step)
			}
			answer(text, err)
		})
	case "fail":
		answer("ok", c.Settle(wire.SettleRequest{Spec: s.spec, Pass: pass, Position: position, Failure: "bad item"}))
	case "end-strand", "leave-out":
		answer("ok", c.Settle(wire.SettleRequest{Spec: s.spec, Pass: pass, Position: position}))
	case "remark":
		answer("ok", c.Remark(wire.RemarkRequest{Spec: s.spec, Pass: pass, Position: position, Text: "slow item"}))
	case "withdraw":
		c.leaveIterator(s.spec.Name, 1, 0)
		answer("ok", nil)
	default:
		request := wire.ProgressRequest{Spec: s.spec, Changes: uint64(set["changes"])}
		return c.Progress(c.nextRequest(), request, func(r wire.ProgressReply, err error) {
			answer(describePasses(r.Progress.Passes), err)
		})
	}
	return nil
}

func describePasses(passes []wire.PassState) string {
	var texts []string
	for _, p := range passes {
		text := fmt.Sprintf("pass %d at %d", p.Pass, p.Counted)
		for i, holds := range []bool{!p.Started, p.Stalled, p.Over, p.Dropped} {
			if holds {
				text += " " + []string{"unstarted", "stalled", "over", "dropped"}[i]
			}
		}
		texts = append(texts, text)
	}
	return cmp.Or(strings.Join(texts, ", "), "no pass")
}

func (s *scenario) control(c client, who, verb string, answer func(any, error)) Cancel {
	action, known := actions[verb]
	if !known {
		panic("unknown verb " + verb)
	}
	request := wire.ControlRequest{Spec: s.spec, Action: action, Producer: s.producers[who]}
	return c.Control(c.nextRequest(), request, func(reply wire.ControlReply, err error) {
		if action == wire.ActionJoin {
			s.producers[who] = reply.Producer
		}
		if action == wire.ActionSize {
			answer(fmt.Sprintf("%d ready, %d incomplete", reply.Ready, reply.Incomplete), err)
		} else {
			answer("ok", err)
		}
	})
}
