package main

import (
	"cmp"
	"context"
	"encoding/hex"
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

// patience is how long a command waits for an answer that needs no other client.
const patience = 10 * time.Second

// A remote is the store that a command looks at.
type remote struct {
	socket string
	client *plasma.Client
	link   *link.Link // For the requests that package plasma does not offer.
}

// withRemote gives a command the flag --socket, and runs it connected.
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
	ctx, cancel := context.WithTimeout(command.Context(), patience)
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
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return r.link.Call(ctx, request, nil)
}

// report leaves out this command's own connections.
func (r *remote) report(ctx context.Context) (report stats.Store, err error) {
	body, err := r.call(ctx, wire.NewFrame(nil, wire.Inspect))
	if err == nil {
		err = json.Unmarshal(body, &report)
	}
	if i := slices.IndexFunc(report.Processes, func(p stats.Process) bool { return int(p.PID) == os.Getpid() }); i >= 0 {
		report.Connections -= report.Processes[i].Connections
		report.Processes = slices.Delete(report.Processes, i, i+1)
	}
	return report, err
}

// list returns the objects whose id in hexadecimal starts with any of the prefixes, oldest first.
func (r *remote) list(ctx context.Context, prefixes ...string) ([]plasma.ObjectInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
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
	return strings.HasPrefix(info.ID.String(), strings.ToLower(prefix))
}

// find returns the one object that each prefix names.
func (r *remote) find(ctx context.Context, prefixes ...string) (found []plasma.ObjectInfo, err error) {
	listing, err := r.list(ctx, prefixes...)
	if err != nil {
		return nil, err
	}
	for _, prefix := range prefixes {
		matches := slices.DeleteFunc(slices.Clone(listing), func(info plasma.ObjectInfo) bool { return !hasPrefix(info, prefix) })
		switch {
		case len(matches) == 0 || prefix == "":
			return nil, fmt.Errorf("no object's id starts with %q: tfplasma ls shows them", prefix)
		case len(matches) > 1:
			return nil, fmt.Errorf("the ids of %d objects start with %q: give more digits", len(matches), prefix)
		}
		found = append(found, matches[0])
	}
	return found, nil
}

func parseID(text string) (id plasma.ObjectID, err error) {
	decoded, err := hex.DecodeString(text)
	if err != nil || len(decoded) != len(id) {
		return id, fmt.Errorf("an id has %d hexadecimal digits, unlike %q", 2*len(id), text)
	}
	return plasma.ObjectID(decoded), nil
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
