# The native protocol. After a change, run `go generate ./go/internal/transport/wire`. That writes the codecs and the
# layouts for Go, C++ and Python, and the tables in docs/protocol.md. ../wiregen/schema.go explains each key.
#
# The protocol is private to a release. Its version is a checksum of this file, so any change here makes a store refuse
# the clients that were built before it. Only Spec and its parts must never change, because saved graphs contain them.
#
# A field's type is u8, u32, u64, i32, i64, bool, text, id, handle, shape, the name of an enum or of an earlier
# struct, or one of these:
#   int         an i64 that is an int in Go
#   ids         a list of at most max_ids ids, which the store reads into memory that its next request reuses
#   list T      a u32 count, and that many items
#   repeated T  items up to the end of the body, with no count
#   rest        bytes up to the end of the body
# A struct that has `variants` is any one of those structs. It travels as a u8 that says which, and then that struct.

constants:
  - {name: magic, type: text, value: TFPLASMA, doc: A client opens its connection with these bytes.}
  - name: inline_limit
    type: u64
    value: 32768
    doc: >-
      Clients send an object of up to this many bytes inside the request. For a larger one, a second round trip
      costs less than the extra copies.
  - name: frame_allowance
    type: u64
    value: 67108864
    doc: A request's body may be this many bytes larger than the store's capacity.
  - {name: max_ids, type: u64, value: 1048576, doc: One request may name this many ids or keys.}
  - {name: max_survey_ids, type: u64, value: 1024, doc: One survey may name this many ids.}
  - {name: max_name_size, type: u64, value: 4096, doc: A name or a key may have this many bytes.}
  - {name: piece_size, type: u64, value: 16777216, doc: The store's file is page-locked in pieces of this many bytes.}
  - {name: end_of_epoch, type: text, value: the epoch has ended, doc: An iterator's last take fails with this text.}
  - name: no_crew
    type: text
    value: the pass has no workers
    doc: A take by a sequence's owner fails with this text where another's would stall.
  - name: notice
    type: u32
    value: 256
    doc: A frame of this kind has a warning's text, about the request with its number. The reply is still to come.
  - {name: long_wait_seconds, type: i64, value: 10, doc: A wait on a queue that lasts this long gets a notice.}
  - name: group_separator
    type: text
    value: "/group:"
    doc: A staging area's name with this and a group's name after it is the name of that reader group.
  - name: use_lane
    type: u32
    value: 257
    doc: A reply of this kind has a Grant. The take or offer has had no effect, and is to be made in that lane.
  - {name: most_lanes, type: u32, value: 64, doc: The store lets no connection take part in more lanes at once.}
  - {name: lane_cells, type: u64, value: 256, doc: A lane has at most this many elements ready.}
  - {name: lane_seats, type: u64, value: 64, doc: A lane serves at most this many readers and writers.}
  - {name: lane_slots, type: u64, value: 320, doc: A lane lists at most this many objects.}
  - {name: lane_closed_bit, type: u64, value: 0x8000000000000000, doc: It marks a lane's state or a cell as closed.}
  - {name: lane_shift, type: u32, value: 16, doc: A position or a ticket starts at this bit of its word.}
  - {name: lane_low_bits, type: u64, value: 0xFFFF, doc: These bits of a word lie below its position or ticket.}
  - {name: lane_max_position, type: i64, value: 0x400000000000, doc: Every position in a lane is less than this.}
  - {name: slot_writer_bits, type: u64, value: 0x3F, doc: They have the seat of the writer that sees a slot or else 0.}
  - {name: slot_reader_bits, type: u64, value: 0xFC0, doc: They have the seat of the reader that has set slot_taken.}
  - {name: slot_reader_shift, type: u32, value: 6, doc: The reader's seat starts at this bit of a slot's word.}
  - {name: slot_queued, type: u64, value: 0x1000, doc: The slot's element is being filled or is ready or has been taken.}
  - {name: slot_taken, type: u64, value: 0x2000, doc: A reader has the slot's element or is about to take it.}
  - {name: slot_once, type: u64, value: 0x4000, doc: No writer may reuse the slot's object.}
  - {name: slot_listed, type: u64, value: 0x8000, doc: The slot has an object. The store clears it to take that back.}
  - {name: slot_multiplier, type: u64, value: 0x9E3779B97F4A7C15, doc: It is k in a slot's checksum.}
  - {name: slot_spare_bytes, type: i64, value: 4096, doc: A slot may be this much larger than twice its element.}
  - {name: wake_at_once, type: u32, value: 1, doc: A sleeper with this bit is woken by the next change.}
  - {name: wake_at_half, type: u32, value: 2, doc: A writer with this bit is woken when half of the places are free.}
  - {name: wake_at_stall, type: u32, value: 4, doc: A writer with this bit is woken when a reader goes to sleep.}
  - {name: ring_capacity, type: u64, value: 65536, doc: Each direction of a ring holds this many bytes.}

layouts:
  - name: RingEnd
    go_package: ring
    doc: A RingEnd has the words that one end of a ring writes. Each has two cache lines, as processors fetch pairs.
    fields:
      - {name: written, type: u64, align: 128, doc: It counts the bytes sent. It is stored after the bytes themselves.}
      - {name: read, type: u64, align: 128, doc: It counts the bytes received.}
      - {name: asleep, type: u64, align: 128, doc: It asks the other end to clear it and ring the doorbell.}
      - {name: blocked, type: u64, align: 128, doc: It says that this end has more to write than fits.}

  - name: Ring
    go_package: ring
    doc: A Ring is the file that carries one connection's requests and replies.
    fields:
      - {name: client, type: RingEnd}
      - {name: store, type: RingEnd}
      - {name: requests, type: byte, count: ring_capacity, align: 4096}
      - {name: replies, type: byte, count: ring_capacity}

  - name: Seat
    go_package: lanes
    doc: A Seat is where one client counts its work, for reports. Times are nanoseconds of the monotonic clock.
    fields:
      - {name: elements, type: i64, align: 64, go_public: true}
      - {name: bytes, type: i64, go_public: true}
      - {name: waited, type: i64, go_public: true, doc: It sums up the waits that have ended.}
      - {name: waiting_since, type: i64, go_public: true, doc: It is 0 unless a wait is going on.}
      - {name: last_use, type: i64, go_public: true}

  - name: Listing
    go_package: lanes
    doc: A Listing describes one slot, which is an object of the store that holds one element after another.
    fields:
      - name: word
        type: u64
        align: 64
        doc: >-
          It has a ticket, the slot's flags, a reader's seat and a writer's seat. The ticket grows with each object and
          each element, so a step that was meant for an earlier one fails.
      - {name: handle, type: u64}
      - {name: offset, type: i64}
      - {name: size, type: i64}
      - {name: data_size, type: i64, doc: This and the next describe the element that is in the slot now.}
      - {name: metadata_size, type: i64}
      - {name: checksum, type: u64, doc: It is ((handle*k + offset)*k + size)*k and shows up a stray write.}

  - name: Lane
    go_package: lanes
    doc: A Lane lies in the store's file. Words that different processes write have a cache line each.
    fields:
      - {name: state, type: u64, doc: "It has the closed bit, the next position to take, and the places in use."}
      - {name: tail, type: i64, align: 64, doc: A writer starts here to search for an area's next empty cell.}
      - {name: last_writer, type: u64, go_public: true, doc: It is the seat that last claimed a place.}
      - {name: nudge_at, type: i64, align: 64, doc: The store wants a Nudge once this position is next unless it is 0.}
      - {name: slot_count, type: u64}
      - {name: reader_bell, type: futex, align: 64, go_public: true, doc: Its bits say when the readers want waking.}
      - {name: writer_bell, type: futex, align: 64, go_public: true}
      - name: cells
        type: u64
        count: lane_cells
        align: 512
        doc: Position p is ready once cell p modulo their number has p+1 and the index of a slot.
      - {name: seats, type: Seat, count: lane_seats, go_public: true}
      - {name: slots, type: Listing, count: lane_slots}

enums:
  - name: Code
    type: u32
    cc_public: true
    doc: A Code is the kind of a reply, and so of an error. The numbers are TensorFlow's and gRPC's.
    values:
      - {name: ok, value: 0, text: ok, doc: The request succeeded.}
      - {name: cancelled, value: 1, text: cancelled, doc: The queue is closed to writers.}
      - {name: unknown, value: 2, text: unknown, doc: Only TensorFlow reports it.}
      - {name: invalid_argument, value: 3, text: invalid argument, doc: The request is malformed or makes no sense.}
      - name: deadline_exceeded
        go_name: WaitEnded
        value: 4
        text: the wait was ended
        doc: The client cancelled the request. Only the client knows whether a deadline made it do so.
      - {name: not_found, value: 5, text: not found, doc: The object or queue does not exist.}
      - {name: already_exists, value: 6, text: already exists, doc: Another object has the id.}
      - {name: permission_denied, value: 7, text: permission denied, doc: Only TensorFlow reports it.}
      - {name: resource_exhausted, value: 8, text: resource exhausted, doc: The store is full or a limit is reached.}
      - {name: failed_precondition, value: 9, text: failed precondition, doc: The request comes at the wrong time.}
      - {name: aborted, value: 10, text: aborted, doc: A producer of the queue has failed.}
      - {name: out_of_range, value: 11, text: out of range, doc: The queue or the epoch has too few elements left.}
      - {name: unimplemented, value: 12, text: unimplemented, doc: The store does not know this kind of request.}
      - {name: internal, value: 13, text: internal error, doc: The failure has no other code.}
      - {name: unavailable, value: 14, text: unavailable, doc: The store cannot be reached or cannot serve the client.}
      - {name: data_loss, value: 15, text: data loss, doc: Only TensorFlow reports it.}
      - {name: unauthenticated, value: 16, text: unauthenticated, doc: Only TensorFlow reports it.}

  - name: Presence
    type: u8
    doc: Presence says whether a get found an object, and if not, why.
    values:
      - {name: found, value: 0, doc: The connection has one more hold on the object.}
      - {name: absent, value: 1, doc: No object has the id.}
      - {name: unsealed, value: 2, doc: The object is still a draft.}
      - {name: evicted, value: 3, doc: A cache has dropped the object. No get waits for it.}
      - {name: no_room, value: 4, doc: The object is spilled and does not fit back in. No get waits for it.}
      - {name: damaged, value: 5, doc: The object is spilled and the disk does not give it back whole.}

  - name: Kind
    type: u8
    doc: Kind says which rules a queue follows.
    values:
      - {name: area, value: 0, text: Staging area, doc: It hands over whole elements in the order of their arrival.}
      - {name: barrier, value: 1, text: Barrier, doc: It hands over the keys that have all their components.}
      - {name: sequence, value: 2, text: Loader, doc: It leases positions to workers and hands over results in order.}
      - {name: service, value: 3, text: Service, doc: It gathers calls into batches and gives each caller its answer.}
      - {name: latest, value: 4, text: Latest value, doc: It keeps only its newest element and numbers them.}
      - {name: map, value: 5, text: Map staging area, doc: It hands over the components of an element by its key.}

  - name: Action
    type: u8
    go_prefix: Action
    doc: An Action is what a Control request does to a queue.
    values:
      - {name: size, value: 0, doc: Count the ready items and the incomplete ones.}
      - {name: clear, value: 1, doc: Remove all elements.}
      - {name: close, value: 2, doc: Refuse new elements and new keys.}
      - {name: close_and_cancel, value: 3, doc: Close the queue and drop its incomplete keys.}
      - {name: delete, value: 4, doc: Remove the queue with all that is in it.}
      - {name: join, value: 5, doc: Become a producer.}
      - {name: end_epoch, value: 6, doc: End this writer's part of the epoch.}
      - {name: finish, value: 7, doc: Stop being a producer.}
      - {name: check_open, value: 8, doc: Fail as a write by this producer would if the queue is closed.}

  # A value with no name has no constant. A string's item is its entry in the table of where each string ends.
  - name: DType
    type: u8
    cc_public: true
    doc: A DType is the type of a tensor's items. The numbers and names are TensorFlow's.
    values:
      - {name: float32, value: 1, text: float32, item_size: 4}
      - {name: float64, value: 2, text: float64, item_size: 8}
      - {name: int32, value: 3, text: int32, item_size: 4}
      - {name: uint8, value: 4, text: uint8, item_size: 1}
      - {name: int16, value: 5, text: int16, item_size: 2}
      - {name: int8, value: 6, text: int8, item_size: 1}
      - {name: string, value: 7, text: string, item_size: 8}
      - {name: complex64, value: 8, text: complex64, item_size: 8}
      - {name: int64, value: 9, text: int64, item_size: 8}
      - {name: bool, value: 10, text: bool, item_size: 1}
      - {name: bfloat16, value: 14, text: bfloat16, item_size: 2}
      - {name: uint16, value: 17, text: uint16, item_size: 2}
      - {name: complex128, value: 18, text: complex128, item_size: 16}
      - {name: float16, value: 19, text: float16, item_size: 2}
      - {name: uint32, value: 22, text: uint32, item_size: 4}
      - {name: uint64, value: 23, text: uint64, item_size: 8}
      - {value: 24, text: float8_e5m2, item_size: 1}
      - {value: 25, text: float8_e4m3fn, item_size: 1}
      - {value: 26, text: float8_e4m3fnuz, item_size: 1}
      - {value: 27, text: float8_e4m3b11fnuz, item_size: 1}
      - {value: 28, text: float8_e5m2fnuz, item_size: 1}
      - {value: 29, text: int4, item_size: 1}
      - {value: 30, text: uint4, item_size: 1}
      - {value: 31, text: int2, item_size: 1}
      - {value: 32, text: uint2, item_size: 1}
      - {value: 33, text: float4_e2m1fn, item_size: 1}

structs:
  - name: Hello
    doc: A Hello follows the magic bytes. In every release it has eight bytes, and starts with the version.
    fields:
      - {name: version, type: u32}
      - {name: lanes, type: u32, doc: The connection takes part in at most this many lanes at once.}

  - name: Welcome
    cc_decoded: true
    doc: A Welcome answers a Hello. The descriptors of the store's memory file and of a ring come with it.
    fields:
      - {name: version, type: u32, doc: It comes first in every release.}
      - {name: session, type: u64, doc: An Adopt request names the connection by this number.}
      - {name: capacity, type: i64}
      - {name: file_size, type: i64}

  - name: Ref
    doc: A Ref says where an object lies in the store's file. The metadata follows the data.
    fields:
      - {name: handle, type: handle}
      - {name: offset, type: i64}
      - {name: data_size, type: i64}
      - {name: metadata_size, type: i64}

  - name: Result
    doc: A Result answers one id of a get.
    fields:
      - {name: presence, type: Presence}
      - {name: ref, type: Ref, go_embedded: true, doc: It is zero unless the object was found.}

  - name: Info
    doc: Info describes an object in a listing.
    fields:
      - {name: id, type: id}
      - {name: handle, type: handle, go_only: true, doc: It is set only inside the store.}
      - {name: data_size, type: i64}
      - {name: metadata_size, type: i64}
      - {name: created_at, type: i64, doc: Times are nanoseconds since 1970.}
      - {name: sealed_at, type: i64, doc: It is 0 until the object is sealed.}
      - {name: sealed, type: bool}
      - {name: pinned, type: bool}
      - {name: pending_delete, type: bool, doc: The object was deleted and goes with its last hold.}
      - {name: holders, type: list i32, doc: It has the process id of each connection that holds the object.}

  - name: TensorType
    doc: A TensorType describes one tensor of an object.
    fields:
      - {name: dtype, type: DType}
      - {name: dimensions, type: list i64}

  - name: Contents
    doc: Contents describes the tensors of one object.
    fields:
      - {name: tensors, type: list TensorType, doc: It is empty if the object is missing or holds something else.}

  - name: Component
    doc: A Component declares one tensor of each element of a queue.
    fields:
      - {name: name, type: text}
      - {name: dtype, type: DType}
      - {name: shape, type: shape, doc: A dimension of -1 allows any size.}

  - name: Spec
    doc: >-
      A Spec names a queue and says what the client expects of it. Every request about a queue carries one, and the
      first request that names a queue creates it. For each limit, the first value other than 0 counts.
    fields:
      - {name: kind, type: Kind}
      - {name: name, type: text}
      - {name: private, type: bool, cc_name: is_private, doc: A private queue ends with the connection that made it.}
      - name: incarnation
        type: u64
        doc: Unless it is 0, it must match the queue's, so that a deleted queue is not created again.
      - {name: capacity, type: i64, doc: It limits the number of elements.}
      - {name: memory_limit, type: i64, doc: It limits the bytes of tensors.}
      - {name: producers, type: i64, doc: The queue closes once this many producers have finished.}
      - {name: components, type: list Component, doc: It may be empty. Named components are sorted by name.}

  - name: ToArea
    doc: ToArea adds an element to a staging area.
    fields:
      - {name: producer, type: u64, doc: It is the number that joining gave or else 0.}

  - name: ToBarrier
    doc: ToBarrier gives one component to some keys of a barrier. The tensor has a row for each.
    fields:
      - {name: producer, type: u64, doc: It is the number that joining gave or else 0.}
      - {name: component, type: int}
      - {name: keys, type: list text, cc_view: true}

  - name: ToSequence
    doc: ToSequence fills a position of a pass.
    cc_decoded: true
    fields:
      - {name: pass, type: u64}
      - {name: position, type: i64}

  - name: ToServers
    doc: ToServers is a call to a service.
    fields:
      - {name: ticket, type: u64, doc: The caller chooses a number that its connection is not using.}

  - name: ToCallers
    doc: ToCallers is a server's reply to a batch of calls.
    fields:
      - {name: batch, type: i64}

  - name: ToLatest
    doc: ToLatest replaces a latest value.

  - name: ToMap
    doc: ToMap gives some components to a key of a map.
    fields:
      - {name: key, type: i64}
      - {name: indices, type: list i64, doc: It has the component of each tensor.}

  - name: Address
    doc: An Address says where in a queue a write goes.
    variants: [ToArea, ToBarrier, ToSequence, ToServers, ToCallers, ToLatest, ToMap]

  - name: Offer
    doc: An Offer asks for room for some tensors.
    fields:
      - {name: to, type: Address}
      - {name: metadata, type: text, cc_view: true, doc: It is the description of the tensors.}
      - {name: data_size, type: i64}

  - name: Next
    doc: >-
      Next selects the oldest ready items of an area, a barrier or a sequence. An iterator's take fails with OutOfRange
      once its epoch is over.
    fields:
      - {name: count, type: i64, cc_default: "1"}
      - name: reader
        type: u64
        doc: The client gives each of its readers a number. A reader never starts in an epoch that it has used up.
      - {name: iterator, type: u64, doc: The client numbers a reader's iterators. With 0 the take ignores epochs.}
      - name: origin
        type: u64
        doc: It is an incarnation that the reader once saw. An iterator fails with Unavailable if that store has gone.
      - {name: incarnation, type: u64, doc: Unless it is 0 the iterator belongs to the queue that had this incarnation.}
      - {name: knows_epoch, type: bool, doc: An earlier reply has given the iterator the next field's epoch.}
      - {name: epoch, type: i64}
      - {name: skip_empty_epochs, type: bool, doc: An iterator starts in an epoch that has an item.}
      - {name: allow_small, type: bool, doc: A closed barrier may hand over fewer keys than the count.}
      - {name: await_incomplete, type: bool, doc: A closed barrier's incomplete keys are waited for.}
      - {name: up_to, type: bool, doc: The take waits for only one item and gets as many as are ready up to the count.}

  - name: Peek
    doc: Peek selects one element of an area, and leaves it there.
    fields:
      - {name: index, type: i64}
      - {name: reader, type: u64}
      - {name: origin, type: u64}

  - name: Answer
    doc: Answer selects the answer to a call.
    fields:
      - {name: ticket, type: u64}

  - name: Calls
    doc: Calls selects a batch of a service's waiting calls.
    fields:
      - {name: server, type: u64, doc: The client gives each of its servers a number.}
      - {name: most_rows, type: i64}
      - {name: max_wait, type: i64, doc: The batch is gathered until its oldest call has waited this many nanoseconds.}
      - {name: whole_calls, type: bool, doc: No call is split among batches.}

  - name: Newer
    doc: Newer selects a latest value once its version is above a given one, and leaves it there.
    fields:
      - {name: version, type: i64}
      - {name: incarnation, type: u64, doc: Unless it is 0 that version was of the queue that had this incarnation.}

  - name: ByKey
    doc: ByKey selects some components of a complete key of a map.
    fields:
      - {name: smallest, type: bool, doc: The map hands over its smallest key and not the next field's.}
      - {name: key, type: i64}
      - {name: indices, type: list i64}
      - {name: peek, type: bool, doc: The components stay in the map.}

  - name: Selector
    doc: A Selector says what a take wants from a queue.
    variants: [Next, Peek, Answer, Calls, Newer, ByKey]

  - name: Run
    doc: A Run is some consecutive rows of one chunk.
    fields:
      - {name: chunk, type: u32, doc: It is an index into the chunks that were taken.}
      - {name: first, type: u32}
      - {name: count, type: u32}

  - name: Taken
    doc: Taken answers a take. A chunk is the object that one write made, and the reader gets one hold on each.
    fields:
      - {name: epoch, type: i64, doc: It is the epoch of an iterator.}
      - {name: batch, type: i64, doc: It is the number of a service's batch.}
      - {name: version, type: i64, doc: It is the version of a latest value.}
      - {name: key, type: i64, doc: It is the key in a map.}
      - {name: incarnation, type: u64}
      - {name: lent, type: bool, doc: If it is set the reader may keep the chunks. If not it must copy and release them.}
      - {name: chunks, type: list Ref}
      - {name: components, type: list Component}
      - {name: indices, type: list i64, doc: A barrier gives the order in which each key first arrived.}
      - {name: keys, type: list text}
      - {name: runs, type: list list Run, doc: A barrier or service says where the rows of each component are.}
      - name: exclusive
        type: bool
        doc: No one else can see the lent chunks.
      - name: positions
        type: list u32
        doc: A map lists a chunk for each component, and says here which of that chunk's tensors it is.

  - name: Plan
    doc: A Plan says which positions a pass over a sequence has.
    fields:
      - {name: reader, type: u64, doc: The next new iterator of this reader gets the pass.}
      - {name: length, type: i64, doc: The pass ends after this many elements at the latest.}
      - name: strands
        type: i64
        doc: >-
          If it is not 0, position p is in strand p modulo this. One worker makes a strand in order, and says where
          it ends.
      - {name: skip, type: i64, doc: The pass leaves out this many of its first elements.}
      - {name: ahead, type: i64, doc: Workers make at most this many elements ahead. With 0 the store chooses.}

  - name: Lease
    doc: A Lease gives one worker some positions of a pass, until it settles them or disconnects.
    fields:
      - {name: pass, type: u64}
      - {name: first, type: i64}
      - {name: count, type: i64}
      - {name: step, type: i64, doc: The positions are this far apart.}

  - name: PassState
    doc: A PassState says how far one pass over a sequence has been read.
    fields:
      - {name: pass, type: u64}
      - {name: reader, type: u64}
      - {name: head, type: i64, doc: The iterator gets this position next.}
      - {name: counted, type: i64, doc: This many elements have been taken or skipped.}
      - {name: started, type: bool, doc: An iterator has the pass.}
      - {name: stalled, type: bool, doc: The iterator waits and the pass has no crew.}
      - {name: over, type: bool, doc: No element is left.}
      - {name: dropped, type: bool, doc: The iterator has gone.}

  - name: Progress
    doc: Progress says how far a sequence has been read, and who has waited since its first element was.
    fields:
      - {name: changes, type: u64, doc: It grows whenever a pass starts or stalls or is dropped.}
      - {name: passes, type: list PassState, doc: It has every pass that is left and the one that started last.}
      - {name: taken, type: i64}
      - {name: workers, type: i64, doc: The largest crew so far has had this many.}
      - {name: lost_workers, type: i64}
      - {name: reading_time, type: i64, doc: It is the nanoseconds from the first take to the last.}
      - {name: reader_wait, type: i64, doc: It is the part of that for which a take waited.}

  - name: Grant
    cc_decoded: true
    doc: A Grant admits a connection to a lane, for the takes or offers that are like the one that it answers.
    fields:
      - {name: lane, type: u64, doc: Requests name the lane by this number.}
      - {name: offset, type: i64, doc: It says where the lane lies in the store's file.}
      - name: pulse
        type: i64
        doc: It is the offset of a u32 in the store's file. Linux sets its bit 30 when the store dies.
      - {name: seat, type: int, doc: Seat 0 is that of the reader for which the lane was opened.}
      - name: places
        type: i64
        doc: It limits the drafts and ready elements of an area. It is 0 in a sequence.
      - {name: full_queue, type: bool, doc: The area itself is full when all its places are taken.}
      - {name: epoch, type: i64, doc: It is the epoch that a take reports.}
      - {name: end, type: i64, doc: A reader must ask the store for this position and later ones.}
      - {name: title, type: text, doc: Errors name the queue by this.}
      - name: components
        type: list Component
        doc: An element that does not have these dtypes and shapes must go through the store.

  - name: Laned
    doc: Laned describes an element in a slot of a lane.
    fields:
      - {name: lane, type: u64}
      - {name: position, type: i64, doc: It matters only in a sequence.}
      - {name: ref, type: Ref}

requests:
  - name: Create
    doc: Makes a draft, which the client holds and fills.
    fields:
      - {name: id, type: id}
      - {name: data_size, type: i64}
      - {name: metadata_size, type: i64}
    reply:
      - {name: ref, type: Ref}

  - name: Seal
    lasting: true
    doc: Publishes a draft. The hold stays.
    fields:
      - {name: handle, type: handle}
      - {name: pin, type: bool}

  - name: Abort
    lasting: true
    doc: Discards a draft and frees its id. The hold stays.
    fields:
      - {name: handle, type: handle}

  - name: Put
    lasting: true
    doc: Creates, fills and seals an object, and leaves no hold.
    fields:
      - {name: id, type: id}
      - {name: data_size, type: i64}
      - {name: metadata_size, type: i64}
      - {name: pin, type: bool}
      - {name: contents, type: rest, doc: It is the data and then the metadata.}

  - name: Get
    doc: Takes a hold on each sealed object.
    fields:
      - {name: wait, type: bool, doc: The reply waits until all the objects are sealed.}
      - {name: ids, type: ids, cc_view: true}
    reply:
      - {name: results, type: repeated Result, doc: There is one for each id.}

  - name: Release
    no_reply: true
    doc: Ends holds on an object. A writer's last release of a draft aborts it.
    fields:
      - {name: handle, type: handle}
      - {name: count, type: u64}
      - {name: reclaimable, type: bool, doc: The aborted draft is kept for Reclaim until its memory or id is needed.}

  - name: Cancel
    no_reply: true
    doc: >-
      Ends the wait of the request that has this frame's number. A get then replies with what it has, and any other
      request fails with DeadlineExceeded.

  - name: Contains
    doc: Asks whether a sealed object has this id.
    fields:
      - {name: id, type: id}
    reply:
      - {name: found, type: bool}

  - name: Delete
    lasting: true
    doc: Removes objects, and ignores unknown ids. An object that is held goes with its last hold.
    fields:
      - {name: ids, type: ids, cc_view: true}

  - name: Pin
    lasting: true
    doc: Keeps a sealed object from eviction, or allows its eviction again.
    fields:
      - {name: id, type: id}
      - {name: pinned, type: bool}

  - name: List
    doc: Describes every object, sealed or not.
    reply:
      - {name: objects, type: repeated Info}

  - name: Adopt
    doc: Takes one hold on each object, if another connection holds them all.
    fields:
      - {name: session, type: u64, doc: It comes from the other connection's Welcome.}
      - {name: handles, type: list handle}

  - name: Forked
    no_reply: true
    doc: Has listings name the child as this connection's process from now on.
    fields:
      - {name: parent_pid, type: i32}
      - {name: child_pid, type: i32}

  - name: Reclaim
    doc: Brings back a draft that this connection aborted by a reclaimable release.
    fields:
      - {name: id, type: id}
    reply:
      - {name: ref, type: Ref}

  - name: Evict
    lasting: true
    doc: Evicts objects until this many bytes are freed, or no more can be.
    fields:
      - {name: bytes, type: i64}
    reply:
      - {name: freed, type: i64}

  - name: SetQuota
    lasting: true
    doc: Reserves part of the capacity for this connection's objects.
    fields:
      - {name: bytes, type: i64}

  - name: Hash
    doc: Computes Plasma's eight-byte digest of a sealed object.
    fields:
      - {name: id, type: id}
    reply:
      - {name: digest, type: rest}

  - name: Describe
    doc: Sums up the store for people.
    reply:
      - {name: text, type: rest}

  - name: Open
    queues: true
    waits: true
    doc: Asks for all that the store knows of a queue's declaration.
    fields:
      - {name: spec, type: Spec, cc_encoded: true}
      - {name: wait_for_components, type: bool, doc: The reply waits until some client has declared them.}
    reply:
      - {name: spec, type: Spec}

  - name: Offer
    lasting: true
    doc: Waits for room in a queue, and makes a draft for the client to fill and commit.
    fields:
      - {name: spec, type: Spec, cc_encoded: true}
      - {name: offer, type: Offer}
      - {name: data, type: rest, doc: If it is not empty the store fills and commits the draft and leaves no hold.}
    reply:
      - {name: ref, type: Ref}

  - name: Commit
    queues: true
    waits: true
    lasting: true
    doc: Adds a filled draft to its queue. The hold stays.
    fields:
      - {name: handle, type: handle}
    reply:
      - {name: incarnation, type: u64}
      - {name: version, type: i64, doc: It is the new version of a latest value.}

  - name: Take
    doc: Waits for ready items of a queue, and hands them over.
    fields:
      - {name: spec, type: Spec, cc_encoded: true}
      - {name: what, type: Selector}
    reply:
      - {name: taken, type: Taken}

  - name: Control
    queues: true
    waits: true
    lasting: true
    doc: Applies an action to a queue.
    fields:
      - {name: spec, type: Spec, cc_encoded: true}
      - {name: action, type: Action}
      - {name: producer, type: u64, doc: It is the number that joining gave or else 0.}
      - {name: failure, type: text, cc_view: true, doc: A producer that finishes says here why it failed if it did.}
    reply:
      - {name: ready, type: i64, doc: This and the next count the items.}
      - {name: incomplete, type: i64}
      - {name: producer, type: u64, doc: It is the number that a new producer gets.}

  - name: GiveUp
    no_reply: true
    doc: Undoes the take or offer that has this frame's number. The client has not used its reply, and never will.

  - name: Inspect
    doc: Reports on the store, as `tfplasma stat --json` prints it.
    reply:
      - {name: json, type: rest}

  - name: Survey
    doc: Describes the tensors in objects. It does not change the order of eviction.
    fields:
      - {name: ids, type: ids, cc_view: true}
    reply:
      - {name: objects, type: repeated Contents, doc: There is one for each id.}

  - name: Lock
    doc: >-
      Prepares a piece of the file for page-locking. Its pages then exist, and are neither punched nor collapsed
      until every Lock of it has ended.
    fields:
      - {name: piece, type: i64, doc: It is the offset in the file divided by the size of a piece.}
    reply:
      - {name: piece, type: i64}

  - name: Unlock
    no_reply: true
    doc: Ends one Lock. All of a connection's also end 2 s after it closes.
    fields:
      - {name: piece, type: i64}

  - name: Leave
    queues: true
    no_reply: true
    doc: >-
      Says that the iterator, the caller or the server that made such takes has stopped. With no iterator, a sequence's
      owner drops the passes that it has planned for the reader.
    fields:
      - {name: spec, type: Spec, cc_encoded: true}
      - {name: what, type: Selector}

  - name: Plan
    queues: true
    lasting: true
    doc: >-
      Adds a pass to a sequence, or gives one its plan and its crew of workers. An iterator that finds no pass starts
      one with neither.
    fields:
      - {name: spec, type: Spec, cc_encoded: true}
      - {name: pass, type: u64, doc: It is 0 for a new pass.}
      - {name: plan, type: Plan, doc: A pass keeps its first plan.}
      - {name: crew, type: u64, doc: With 0 the sequence's owner writes each element that the iterator waits for.}
    reply:
      - {name: pass, type: u64}

  - name: Lease
    queues: true
    waits: true
    doc: Waits until a crew's passes have positions to make. An Offer or a Settle ends the lease of each.
    fields:
      - {name: spec, type: Spec, cc_encoded: true}
      - {name: crew, type: u64}
      - {name: most, type: i64, doc: It limits the number of positions.}
      - {name: worker, type: i64, doc: The worker gets the strands whose number modulo workers is this.}
      - {name: workers, type: i64}
      - {name: give_back, type: bool, doc: The worker first gives up what is left of its earlier leases.}
    reply:
      - {name: lease, type: Lease}

  - name: Settle
    queues: true
    lasting: true
    doc: Says that a position of a sequence gets no element.
    fields:
      - {name: spec, type: Spec, cc_encoded: true}
      - {name: pass, type: u64}
      - {name: position, type: i64}
      - name: failure
        type: text
        cc_view: true
        doc: >-
          The reader gets this error there. With none the position's strand has ended, or if the pass has no strands,
          the reader passes over it.

  - name: Progress
    queues: true
    waits: true
    doc: Asks how far a sequence has been read.
    fields:
      - {name: spec, type: Spec, cc_encoded: true}
      - {name: changes, type: u64, doc: The reply waits until the sequence has had this many.}
    reply:
      - {name: progress, type: Progress}

  - name: AddSlot
    queues: true
    waits: true
    doc: Adds a free slot to an open lane. It fails if the store cannot spare the memory.
    fields:
      - {name: lane, type: u64}
      - {name: size, type: i64}

  - name: CommitSlot
    queues: true
    lasting: true
    doc: Closes a lane, and adds to its queue an element that could not be published there. The hold stays.
    fields:
      - {name: element, type: Laned}

  - name: ReturnSlot
    queues: true
    no_reply: true
    doc: Closes a lane, and undoes a take from it. That ends the hold.
    fields:
      - {name: element, type: Laned}

  - name: Nudge
    queues: true
    no_reply: true
    doc: Has the store look at a lane, because its readers have come far enough or a client has closed it.
    fields:
      - {name: lane, type: u64}

  - name: LeaveLane
    queues: true
    no_reply: true
    doc: Gives back one Grant. A closed lane's memory is reused once all are back.
    fields:
      - {name: lane, type: u64}

  - name: Refuse
    queues: true
    lasting: true
    doc: Says that a server cannot answer a batch of a service.
    fields:
      - {name: spec, type: Spec, cc_encoded: true}
      - {name: batch, type: i64}
      - {name: cause, type: text, cc_view: true}

  - name: AddGroups
    queues: true
    lasting: true
    doc: Gives a staging area these reader groups in one step, but for those that it has or once had.
    fields:
      - {name: spec, type: Spec, cc_encoded: true}
      - {name: groups, type: list text}

  - name: Call
    doc: Is a caller's Offer to a service, with its data, and then its Take. It wakes the caller only once.
    fields:
      - {name: spec, type: Spec, cc_encoded: true}
      - {name: offer, type: Offer}
      - {name: data, type: rest}
    reply:
      - {name: taken, type: Taken}

  - name: Supervise
    queues: true
    doc: >-
      Starts a crew of workers for a sequence, or says that it has grown. When this connection ends, the crew loses
      its passes and leases.
    fields:
      - {name: spec, type: Spec, cc_encoded: true}
      - {name: crew, type: u64}
      - {name: workers, type: i64, doc: The crew has this many. It is 0 while that is not known.}

  - name: Remark
    queues: true
    doc: Says why a position of a sequence is slow to come. An iterator that waits long for it is told.
    fields:
      - {name: spec, type: Spec, cc_encoded: true}
      - {name: pass, type: u64}
      - {name: position, type: i64}
      - {name: text, type: text, cc_view: true}

  - name: Remove
    queues: true
    waits: true
    lasting: true
    doc: Drops some keys of a barrier, whether or not they are complete. It ignores unknown keys.
    fields:
      - {name: spec, type: Spec, cc_encoded: true}
      - {name: keys, type: list text, cc_view: true}
    reply:
      - {name: removed, type: i64}

  - name: SetExpiry
    queues: true
    lasting: true
    doc: Has a barrier drop each key that stays incomplete for too long. Only the first such request counts.
    fields:
      - {name: spec, type: Spec, cc_encoded: true}
      - {name: expiry, type: i64, doc: It is the nanoseconds from a key's first insert.}
