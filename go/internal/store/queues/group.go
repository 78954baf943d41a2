package queues

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

const maxGroups = 1024

// group is a reader group. It is a staging area in its own right, with its own name, iterators and
// epochs to read. But its elements, and all that it knows of producers, come from its source, which is the area that
// writers use. All the groups of a source share each element's chunk.
type group struct {
	stream
	source *area
	// The group lasts while one of its readers does. Until it has been read, those who have opened it count too.
	members  map[*Member]bool
	wasRead  bool
	madeRoom bool // It has lost elements since its source last looked.
}

// grouping is what an area knows of its reader groups.
type grouping struct {
	groups []*group
	gone   map[string]bool // It has the names of those that have left, or whose readers have died.
}

func setUpAreaOrGroup(q *queue) {
	if q.traits = (traits{shapes: looseShapes, servesInOrder: true}); strings.Contains(q.Name, wire.GroupSeparator) {
		g := &group{stream: stream{queue: q}, members: map[*Member]bool{}}
		q.kind, q.afterChange, q.whyNotClosed = g, g.follow, "is a reader group, so close its staging area"
	} else {
		a := &area{stream: stream{queue: q}}
		q.kind, q.afterChange = a, a.follow
	}
}

// sourceOf keeps the incarnation, which a group shares with its source. So a reader can join a released group again.
func sourceOf(spec wire.Spec) wire.Spec {
	spec.Name, _, _ = strings.Cut(spec.Name, wire.GroupSeparator)
	spec.Private = false
	return spec
}

// findSource checks that a client that declares spec may use the group's source.
func (g *group) findSource(spec wire.Spec) error {
	source, err := g.registry.lookUp(sourceOf(spec))
	if err != nil {
		return err
	}
	if g.source = source.kind.(*area); g.Incarnation == 0 && len(g.source.groups) >= maxGroups {
		return wire.Errorf(wire.ResourceExhausted, "%s may have at most %d groups", source.Spec, maxGroups)
	}
	return nil
}

// declareSource commits what findSource has checked. A new group starts to get elements.
func (g *group) declareSource(m *Member, spec wire.Spec) {
	a := g.source
	if m.declare(a.queue, sourceOf(spec)); slices.Contains(a.groups, g) {
		return
	}
	if a.gone[g.Name] {
		delete(a.gone, g.Name)
		g.warnReaders(fmt.Sprintf("%s had left, or lost its last reader, so it has missed what was put since. "+
			"To keep a group, keep one of its readers connected.", g.Spec))
	}
	a.addGroups(g)
}

// addGroups also hands the groups what was put while the area had none.
func (a *area) addGroups(groups ...*group) {
	a.gate(wire.AddGroupsRequest{})
	a.groups = append(a.groups, groups...)
	for _, g := range groups {
		g.Incarnation = a.Incarnation
		if g.readEpoch = a.writeEpoch; len(a.ready) > 0 {
			g.readEpoch = a.ready[0].epoch
		}
	}
	for _, it := range a.ready {
		a.share(it)
	}
	a.ready = nil
	a.advance()
}

// share gives each group the item, whose chunk has counted one row for it.
func (a *area) share(it *item) {
	c := it.parts[0].chunk
	c.rows, c.wasPeeked = c.rows+len(a.groups)-1, true
	for _, g := range a.groups {
		g.addReady(it)
	}
}

// AddGroups gives an area the groups with these names, but for those that it has or once had.
func (m *Member) AddGroups(r wire.AddGroupsRequest) error {
	spec, names := r.Spec, r.Groups
	a, err := lookUpKind[*area](m, spec)
	if err != nil || len(names)+len(a.groups) > maxGroups || slices.Contains(names, "") {
		return cmp.Or(err, invalid("%s may have at most %d groups, each with a name", spec, maxGroups))
	}
	var added []*group
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		itsSpec := wire.Spec{Kind: wire.Area, Name: spec.Name + wire.GroupSeparator + name}
		its, err := m.registry.lookUp(itsSpec)
		if err != nil {
			return err
		}
		if its.Incarnation == 0 && (!a.gone[its.Name] || len(a.groups) == 0) {
			added = append(added, its.kind.(*group))
		}
	}
	m.declare(a.queue, spec)
	for _, g := range added {
		g.source = a
		delete(a.gone, g.Name)
		m.registry.add(g.queue)
		g.recordDeclaration()
	}
	if len(added) > 0 {
		a.addGroups(added...)
	}
	return nil
}

// follow passes the source's changes on to its groups.
func (a *area) follow() {
	for _, g := range slices.Clone(a.groups) {
		if a.deleted {
			g.delete()
			continue
		}
		g.Components, g.Capacity, g.closed = a.Components, a.Capacity, a.closed
		g.writeEpoch, g.failing, g.commonShapes = a.writeEpoch, a.failing, a.commonShapes
		if a.warnings > 0 && g.lastWarning != a.lastWarning {
			g.warnReaders(a.lastWarning)
		}
		g.advance()
	}
}

// longestBacklog returns the most elements that any reader of the area has yet to take.
func (a *area) longestBacklog() int {
	longest := len(a.ready)
	for _, g := range a.groups {
		longest = max(longest, len(g.ready))
	}
	return longest
}

func (a *area) errHasGroups() error {
	return invalid("%s has reader groups, so read it through one, such as group(%q)",
		a.Spec, strings.TrimPrefix(a.groups[0].Name, a.Name+wire.GroupSeparator))
}

// follow lets the source's writers go on, once a group has made room.
func (g *group) follow() {
	if g.madeRoom {
		g.madeRoom = false
		g.source.advance()
	}
}

func (g *group) noteOpened(m *Member) {
	if !g.wasRead {
		g.visitOf(m)
		g.members[m] = true
	}
}

func (g *group) begin(t *taker) {
	if !g.wasRead {
		g.wasRead = true
		clear(g.members)
	}
	g.visitOf(t.member)
	g.members[t.member] = true
	g.stream.begin(t)
}

func (g *group) forget(m *Member) {
	g.stream.forget(m)
	if wasMember := g.members[m]; wasMember {
		if delete(g.members, m); len(g.members) == 0 {
			g.delete()
		}
	}
}

func (g *group) admit(*draft) (hasRoom bool, err error) {
	return false, invalid("%s is a reader group: write to %s", g.Spec, g.source.Spec)
}

func (*group) add(*draft) {}

func (g *group) checkTake(t *taker) error                 { return g.checkSingleTake(t) }
func (g *group) choose(t *taker) ([]*item, reason, error) { return g.chooseDeclared(t) }

func (g *group) handOver(t *taker, items []*item) handover {
	g.madeRoom = true
	return g.withRemoval(t, items, wholeChunk(items[0].parts[0].chunk, g.source.Components))
}

func (g *group) status() status {
	return status{ready: len(g.ready), cause: fmt.Sprintf("it gets what is put into %s", g.source.Spec)}
}

func (g *group) drop(which itemState) {
	a := g.source
	if which == readyItems {
		g.madeRoom = true
		a.discard(g.takeAll())
		return
	}
	// A group cannot be closed, so it is being deleted.
	a.groups = slices.DeleteFunc(a.groups, func(other *group) bool { return other == g })
	if a.gone == nil || len(a.gone) >= maxGroups {
		a.gone = map[string]bool{}
	}
	a.gone[g.Name] = true
}
