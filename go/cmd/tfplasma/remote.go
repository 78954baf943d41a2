package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfplasma/tfplasma/go/internal/store/stats"
	"github.com/tfplasma/tfplasma/go/internal/transport/link"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
	"github.com/tfplasma/tfplasma/go/plasma"
)

// requestTimeout is how long a command waits for an answer that depends on the store alone.
const requestTimeout = 10 * time.Second

// A remote is the store that a command looks at.
type remote struct {
	socket string
	client *plasma.Client
	link   *link.Link // It carries the requests that package plasma does not offer.
}

// withRemote adds the flag --socket to command, and makes the command connect to that store and call run.
func withRemote(command *cobra.Command, run func(context.Context, *remote, []string) error) *cobra.Command {
	command.Flags().StringP("socket", "s", "", "`path` of the store's socket (default $TFPLASMA_SOCKET)")
	command.RunE = func(command *cobra.Command, arguments []string) error {
		r, err := connect(command)
		if err != nil {
			return err
		}
		defer r.close()
		return run(command.Context(), r, arguments)
	}
	return command
}

func connect(command *cobra.Command) (r *remote, err error) {
	r = &remote{socket: cmp.Or(command.Flag("socket").Value.String(), os.Getenv("TFPLASMA_SOCKET"))}
	if r.socket == "" {
		return nil, errors.New("which store? Give its socket with -s, or set TFPLASMA_SOCKET")
	}
	ctx, cancel := context.WithTimeout(command.Context(), requestTimeout)
	defer cancel()
	if r.client, err = plasma.Connect(ctx, r.socket); err != nil {
		return nil, err
	}
	if r.link, err = link.Dial(ctx, r.socket); err != nil {
		return nil, errors.Join(err, r.client.Close())
	}
	return r, nil
}

func (r *remote) close() {
	r.link.Unref()
	_ = r.client.Close()
}

func (r *remote) call(ctx context.Context, request wire.Frame) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return r.link.Call(ctx, request, nil)
}

// report returns the store's report on itself, without this command's own connections.
func (r *remote) report(ctx context.Context) (report stats.Store, err error) {
	body, err := r.call(ctx, wire.InspectRequest{}.Frame(nil))
	if err == nil {
		reply := wire.NewReader(body)
		err = json.Unmarshal(wire.ReadInspectReply(&reply).JSON, &report)
	}
	isThisProcess := func(p stats.Process) bool { return int(p.PID) == os.Getpid() }
	if i := slices.IndexFunc(report.Processes, isThisProcess); i >= 0 {
		report.Connections -= report.Processes[i].Connections
		report.Processes = slices.Delete(report.Processes, i, i+1)
	}
	return report, err
}

// list returns the objects whose id in hexadecimal starts with any of the prefixes, oldest first.
func (r *remote) list(ctx context.Context, prefixes ...string) ([]plasma.ObjectInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	listing, err := r.client.List(ctx)
	if len(prefixes) > 0 {
		listing = slices.DeleteFunc(listing, func(info plasma.ObjectInfo) bool {
			return !slices.ContainsFunc(prefixes, func(prefix string) bool { return hasPrefix(info, prefix) })
		})
	}
	slices.SortFunc(listing, func(a, b plasma.ObjectInfo) int { return a.Created.Compare(b.Created) })
	return listing, err
}

func hasPrefix(info plasma.ObjectInfo, prefix string) bool {
	if len(prefix) > 2*len(info.ID) { // Only an id in another form is longer than its digits.
		id, err := plasma.ParseObjectID(prefix)
		return err == nil && id == info.ID
	}
	return strings.HasPrefix(info.ID.String(), strings.ToLower(prefix))
}

// find returns the one object whose id starts with the prefix.
func (r *remote) find(ctx context.Context, prefix string) (plasma.ObjectInfo, error) {
	listing, err := r.list(ctx, prefix)
	if err != nil {
		return plasma.ObjectInfo{}, err
	}
	return pick(listing, prefix)
}

// pick returns the one object in listing whose id starts with prefix. It fails if there are none or several.
func pick(listing []plasma.ObjectInfo, prefix string) (none plasma.ObjectInfo, _ error) {
	differs := func(info plasma.ObjectInfo) bool { return !hasPrefix(info, prefix) }
	switch matches := slices.DeleteFunc(slices.Clone(listing), differs); {
	case len(matches) == 0 || prefix == "":
		return none, fmt.Errorf("no object's id starts with %q: tfplasma ls shows them", prefix)
	case len(matches) > 1:
		return none, fmt.Errorf("the ids of %d objects start with %q: give more digits", len(matches), prefix)
	default:
		return matches[0], nil
	}
}

func completeID(command *cobra.Command, _ []string, typed string) (ids []string, _ cobra.ShellCompDirective) {
	if r, err := connect(command); err == nil {
		defer r.close()
		listing, _ := r.list(command.Context(), typed)
		for _, info := range listing[:min(len(listing), 1000)] {
			ids = append(ids, info.ID.String())
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}
