// Package stats describes a store at one moment. Its JSON is what the Inspect request answers and
// `tfplasma stat --json` prints, so fields may be added but not changed. Its texts are printable.
package stats

// A Store is the whole picture.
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

// Memory is in bytes. Evictable and Staged are parts of Used.
type Memory struct {
	Capacity  int64 `json:"capacity_bytes"`
	Used      int64 `json:"used_bytes"`
	Evictable int64 `json:"evictable_bytes"`
	Staged    int64 `json:"staged_bytes"`
	// Resident also counts free memory that is kept for reuse.
	Resident int64 `json:"resident_bytes"`
	// Locked is the part of Resident that is kept in place for GPUs.
	Locked int64 `json:"locked_bytes"`
}

// Totals count from the store's start. Writes and reads include the elements of queues.
type Totals struct {
	Writes       int64 `json:"writes"`
	WrittenBytes int64 `json:"written_bytes"`
	Reads        int64 `json:"reads"`
	ReadBytes    int64 `json:"read_bytes"`
	Evictions    int64 `json:"evictions"`
	// Refusals are the creates that found no room.
	Refusals int64 `json:"refusals"`
}

// A Process is all the connections of one client process.
type Process struct {
	PID         int32 `json:"pid"`
	Connections int   `json:"connections"`
	Holds       int   `json:"holds"`
	HeldBytes   int64 `json:"held_bytes"`
	// Waits counts its gets that wait, and Awaited is an object that one of them lacks.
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
}

// A Side is the writers or the readers of a queue.
type Side struct {
	// PIDs are the connected processes that have been one.
	PIDs     []int32 `json:"pids"`
	Elements int64   `json:"elements"`
	// WaitSeconds is how long at least one of them has been waiting, in all.
	WaitSeconds float64 `json:"wait_seconds"`
	Waiting     []Wait  `json:"waiting"`
}

// A Wait is the requests of one process that wait for the same thing.
type Wait struct {
	PID   int32  `json:"pid"`
	For   string `json:"for"`
	Count int    `json:"count"`
}
