// Package linearizability checks that the calls which several processes make on a staging area, or on a
// barrier, can be put in one order, in which each call takes effect at one instant.
package linearizability

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"golang.org/x/sys/unix"

	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/store"
)

const (
	processes = 3
	calls     = 600
	capacity  = 4
)

// A call is one operation and its result. Values and keys are single runes.
type call struct {
	Name        string
	Value       string
	Component   int
	Size        int
	Failure     string // "timeout", "refused" or "".
	Start, Stop int64
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func now() int64 {
	var t unix.Timespec
	must(0, unix.ClockGettime(unix.CLOCK_MONOTONIC, &t))
	return t.Nano()
}

func TestMain(m *testing.M) {
	if worker := os.Getenv("WORKER"); worker != "" {
		must(0, json.NewEncoder(os.Stdout).Encode(work(must(strconv.Atoi(worker)), os.Getenv("KIND"))))
		return
	}
	os.Exit(m.Run())
}

func work(worker int, kind string) (history []call) {
	ctx := context.Background()
	client := must(plasma.Connect(ctx, ""))
	perform := useArea
	switch kind {
	case "barrier":
		perform = useBarrier
	case "lane", "readers":
		reads := worker == 0 || kind == "readers" && worker == 1
		perform = laneUser(must(client.StagingArea(ctx, "area", plasma.StagingConfig{Capacity: capacity})), reads)
	}
	// Each process puts an object and waits for the others', so that they start together.
	must(0, client.Put(ctx, plasma.ObjectID{byte(worker)}, nil, nil))
	must(client.GetAll(ctx, plasma.ObjectID{0}, plasma.ObjectID{1}, plasma.ObjectID{2}))
	random := rand.New(rand.NewPCG(uint64(worker), 1))
	for i := range calls {
		ctx, cancel := context.WithTimeout(ctx, time.Duration(200+random.IntN(2000))*time.Microsecond)
		c := call{Start: now()}
		err := perform(ctx, client, random, rune(0x100+worker*calls+i), &c)
		cancel()
		switch c.Stop = now(); {
		case errors.Is(err, context.DeadlineExceeded):
			c.Failure = "timeout"
		case errors.Is(err, plasma.ErrInvalid):
			c.Failure = "refused"
		default:
			must(0, err)
		}
		history = append(history, c)
	}
	return history
}

func useArea(ctx context.Context, client *plasma.Client, random *rand.Rand, fresh rune, c *call) error {
	area, err := client.StagingArea(ctx, "area", plasma.StagingConfig{Capacity: capacity})
	if err != nil {
		return err
	}
	c.Name = []string{"put", "put", "put", "get", "get", "peek", "size", "clear"}[random.IntN(8)]
	return callArea(ctx, area, random, fresh, c)
}

// laneUser is like useArea, but a process only takes or only puts, and little else happens. So the area mostly has a
// lane.
func laneUser(
	area *plasma.StagingArea, reads bool,
) func(context.Context, *plasma.Client, *rand.Rand, rune, *call) error {
	return func(ctx context.Context, _ *plasma.Client, random *rand.Rand, fresh rune, c *call) error {
		switch draw := random.IntN(100); {
		case draw == 0:
			c.Name = []string{"peek", "clear"}[random.IntN(2)]
		case draw < 25 || !reads && draw < 60:
			c.Name = "size"
		case reads:
			c.Name = "get"
		default:
			c.Name = "put"
		}
		return callArea(ctx, area, random, fresh, c)
	}
}

func callArea(ctx context.Context, area *plasma.StagingArea, random *rand.Rand, fresh rune, c *call) (err error) {
	var element *plasma.Element
	switch c.Name {
	case "put":
		// A small element travels inside the request, and a large one is reserved and then committed.
		values := make([]rune, []int{1, 20_000}[random.IntN(2)])
		values[0], c.Value = fresh, string(fresh)
		err = area.Put(ctx, must(plasma.NewTensor(values, int64(len(values)))))
	case "get":
		element, err = area.Get(ctx)
	case "peek":
		element, err = area.Peek(ctx, 0)
	case "size":
		c.Size, err = area.Size(ctx)
	case "clear":
		err = area.Clear(ctx)
	}
	if element != nil {
		c.Value = string(must(plasma.Values[rune](element.Tensors[0]))[0])
		element.Release()
	}
	return err
}

// stepArea is the model of an area. It reports whether c is possible in state, and returns the next state.
// A state is the area's values, oldest first.
func stepArea(state string, c call) (bool, string) {
	size := len([]rune(state))
	switch c.Name {
	case "put":
		return size < capacity, state + c.Value
	case "get":
		return strings.HasPrefix(state, c.Value), strings.TrimPrefix(state, c.Value)
	case "peek":
		return strings.HasPrefix(state, c.Value), state
	case "size":
		return c.Size == size, state
	}
	return true, ""
}

func useBarrier(ctx context.Context, client *plasma.Client, random *rand.Rand, _ rune, c *call) error {
	config := plasma.BarrierConfig{Components: []plasma.Component{{DType: plasma.Int8}, {DType: plasma.Int8}}}
	barrier, err := client.Barrier(ctx, "barrier", config)
	if err != nil {
		return err
	}
	switch c.Name = []string{"insert", "insert", "insert", "take", "sizes"}[random.IntN(5)]; c.Name {
	case "insert":
		c.Value, c.Component = string('a'+rune(random.IntN(3))), random.IntN(2)
		return barrier.InsertMany(ctx, c.Component, []string{c.Value}, must(plasma.NewTensor([]int8{0}, 1)))
	case "take":
		batch, err := barrier.TakeMany(ctx, 1, false)
		if err == nil {
			c.Value = batch.Keys[0]
			batch.Release()
		}
		return err
	}
	c.Size, c.Component, err = barrier.Sizes(ctx)
	return err
}

// stepBarrier is like stepArea, for a barrier. A state lists the keys in the order in which they came.
// Each is followed by the number of the one component that it has, or by "*" if it has both.
func stepBarrier(state string, c call) (bool, string) {
	ready := strings.Count(state, "*")
	switch own, other := fmt.Sprint(c.Value, c.Component), fmt.Sprint(c.Value, 1-c.Component); {
	case c.Name == "sizes":
		return c.Size == ready && c.Component == len(state)/2-ready, state
	case c.Name == "take":
		isOldestReady := ready > 0 && strings.Index(state, c.Value+"*") == strings.Index(state, "*")-1
		return isOldestReady, strings.Replace(state, c.Value+"*", "", 1)
	case c.Failure == "refused" || strings.Contains(state, own):
		return c.Failure == "refused" && strings.Contains(state, own), state
	case strings.Contains(state, other):
		return true, strings.Replace(state, other, c.Value+"*", 1)
	default:
		return true, state + own
	}
}

func TestHistoriesAreLinearizable(t *testing.T) {
	steps := map[string]func(string, call) (bool, string){
		"area": stepArea, "lane": stepArea, "readers": stepArea, "barrier": stepBarrier,
	}
	for kind, step := range steps {
		t.Run(kind, func(t *testing.T) {
			history := record(t, kind)
			if len(history) < calls {
				t.Fatalf("only %d calls did not time out", len(history))
			}
			model := porcupine.Model{
				Init: func() any { return "" },
				Step: func(state, input, _ any) (bool, any) { return step(state.(string), input.(call)) },
			}
			if result := porcupine.CheckOperationsTimeout(model, history, time.Minute); result != porcupine.Ok {
				t.Fatalf("the history of %d calls is %s", len(history), result)
			}
		})
	}
}

// record runs the processes, and returns their calls. It leaves out those that timed out, so the check
// fails if one of them had an effect.
func record(t *testing.T, kind string) (history []porcupine.Operation) {
	socket := filepath.Join("/tmp", fmt.Sprintf("tfplasma-test-%d.sock", rand.Uint64()))
	running := must(store.Start(store.Config{Socket: socket, Capacity: 16 << 20}))
	defer running.Close()
	outputs := make([]strings.Builder, processes)
	var workers []*exec.Cmd
	for worker := range processes {
		cmd := exec.CommandContext(t.Context(), must(os.Executable()))
		cmd.Env = append(os.Environ(), fmt.Sprint("WORKER=", worker), "KIND="+kind, "TFPLASMA_SOCKET="+socket)
		cmd.Stdout, cmd.Stderr = &outputs[worker], os.Stderr
		workers = append(workers, must(cmd, cmd.Start()))
	}
	for worker, cmd := range workers {
		var made []call
		must(0, errors.Join(cmd.Wait(), json.Unmarshal([]byte(outputs[worker].String()), &made)))
		for _, c := range made {
			if c.Failure != "timeout" {
				operation := porcupine.Operation{ClientId: worker, Input: c, Call: c.Start, Return: c.Stop}
				history = append(history, operation)
			}
		}
	}
	return history
}
