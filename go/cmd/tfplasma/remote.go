package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"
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

// list returns the objects whose id in hexadecimal starts with any of the prefixes, or all if there is none. The oldest
// comes first.
func (r *remote) list(ctx context.Context, prefixes ...string) ([]plasma.ObjectInfo, error) {
	all, err := r.catalog(ctx)
	if len(prefixes) > 0 {
		all = all.withAnyPrefix(prefixes)
	}
	slices.SortFunc(all, func(a, b plasma.ObjectInfo) int { return a.Created.Compare(b.Created) })
	return all, err
}

func (r *remote) catalog(ctx context.Context) (catalog, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	listing, err := r.client.List(ctx)
	return newCatalog(listing), err
}

// find returns the one object whose id starts with the prefix.
func (r *remote) find(ctx context.Context, prefix string) (plasma.ObjectInfo, error) {
	all, err := r.catalog(ctx)
	if err != nil {
		return plasma.ObjectInfo{}, err
	}
	return all.pick(prefix)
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
