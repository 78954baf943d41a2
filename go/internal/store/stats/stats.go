// Package stats describes a store at one moment. The Inspect request returns it as JSON, and `tfplasma stat
// --json` prints that, so fields may be added but not changed. Its strings are safe to print on a terminal.
package stats

// A Store is a report on a whole store.
type Store struct {
	PID           int     `json:"pid"`
	UptimeSeconds float64 `json:"uptime_seconds"`
	Memory
	Totals
	Objects     int       `json:"objects"`
	Connections int       `json:"connections"`
	Processes   []Process `json:"processes"`
	Queues      []Queue   `json:"queues"`
}

// Memory says how the store's memory is used, in bytes. Evictable and Staged (in queues) are parts of Used.
type Memory struct {
	Capacity  int64 `json:"capacity_bytes"`
	Used      int64 `json:"used_bytes"`
	Evictable int64 `json:"evictable_bytes"`
	Staged    int64 `json:"staged_bytes"`
	// Resident is what the store has taken from the system. It includes free memory that is kept for reuse.
	Resident int64 `json:"resident_bytes"`
	// PageLocked is the part of Resident that is kept in place for GPUs.
	PageLocked int64 `json:"locked_bytes"`
	// Spilled is the size of the objects that are only on the disk. It is no part of Used.
	Spilled int64 `json:"spilled_bytes"`
}

// Totals count from the store's start. Writes and reads include the elements of queues.
type Totals struct {
	Writes       int64 `json:"writes"`
	WrittenBytes int64 `json:"written_bytes"`
	Reads        int64 `json:"reads"`
	ReadBytes    int64 `json:"read_bytes"`
	Evictions    int64 `json:"evictions"`
	// Refusals counts the creates that found no room.
	Refusals int64 `json:"refusals"`
}

// A Process sums up all the connections of one client process.
type Process struct {
	PID         int32 `json:"pid"`
	Connections int   `json:"connections"`
	Holds       int   `json:"holds"`
	HeldBytes   int64 `json:"held_bytes"`
	// Waits counts its gets that are waiting, and Awaited is the ID of an object that one of them lacks.
	Waits   int    `json:"waits"`
	Awaited string `json:"awaited,omitempty"`
	// AwaitedWriter is the process that has created that object and not yet sealed it.
	AwaitedWriter int32 `json:"awaited_writer,omitempty"`
}

// A Queue is a staging area or a barrier.
type Queue struct {
	Name       string `json:"name"`
	Barrier    bool   `json:"barrier"`
	Ready      int    `json:"ready"`
	Incomplete int    `json:"incomplete"`
	Capacity   int64  `json:"capacity"`
	Closed     bool   `json:"closed"`
	Failure    string `json:"failure,omitempty"`
	Writers    Side   `json:"writers"`
	Readers    Side   `json:"readers"`
	// Kind is the protocol's number for the kind of queue.
	Kind uint8 `json:"kind"`
	// ExpectedProducers is how many producers the queue declares, or 0.
	ExpectedProducers int64 `json:"expected_producers"`
	FinishedProducers int64 `json:"finished_producers"`
	// Producers have joined, and have not finished yet.
	Producers []Producer `json:"producers"`
	// Lane says that readers get their elements without asking the store.
	Lane bool `json:"lane"`
	// Version is that of a latest value.
	Version int64 `json:"version,omitempty"`
	// Expired counts the incomplete keys that a barrier has dropped because their time was up.
	Expired int64 `json:"expired"`
}

// A Producer is a writer that has joined a queue.
type Producer struct {
	PID int32 `json:"pid"`
	// Order is how many producers joined before it.
	Order    int64 `json:"order"`
	Elements int64 `json:"elements"`
	// LagSeconds is the total time for which it still worked after another producer had ended the epoch or
	// finished.
	LagSeconds float64 `json:"lag_seconds"`
}

// A Side describes either the writers or the readers of a queue.
type Side struct {
	// PIDs lists the processes that have acted on this side and are still connected.
	PIDs     []int32 `json:"pids"`
	Elements int64   `json:"elements"`
	// WaitSeconds is the total time during which at least one of them was waiting.
	WaitSeconds float64 `json:"wait_seconds"`
	Waiting     []Wait  `json:"waiting"`
}

// A Wait counts the requests of one process that are waiting for the same thing.
type Wait struct {
	PID   int32  `json:"pid"`
	For   string `json:"for"`
	Count int    `json:"count"`
}
