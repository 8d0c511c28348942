/* hooks/shim/queue/forwarder.h for the spin model checker. Inlines carry the names of the C++
 * functions, and the invariants have the numbers of that file.
 * docs/architecture.md says what is left out.
 *
 * Set with -D: PRODUCERS, PACKETS (in all), and optionally
 *   SERVICE   adds the service thread, and makes producer 0 one that never calls the runtime
 *   NO_FENCE  the kernel has no membarrier, so the queue starts out contended
 */
#define SLOTS 2
#define SLOT(index) ((index) % SLOTS)
/* A header or body names its packet. */
#define INVALID 0
#define TAG(index) ((index) + 1)

byte write_index, shown_read_index, shadow_header[SLOTS], shadow_body[SLOTS];
byte real_write_index, real_read_index, real_header[SLOTS], real_body[SLOTS];
byte doorbell; /* 1 + the last value stored to the real doorbell */
byte asks, next;
#ifdef NO_FENCE
bool contended = true;
#else
bool contended = false;
#endif
byte recorded, committed;

/* The lone owner's plain store of 0 to `asks` is in its store buffer: others see the old value. */
bool buffered;
byte buffered_by;

/* Only for the checks. */
byte consumed, draining, ringing;
bool rung[PACKETS + 1];

inline flush() { asks = (buffered -> 0 : asks); buffered = false; buffered_by = 0 }

/* A locked instruction first empties its own thread's store buffer, and no other. */
inline lock_prefix() {
  if
  :: buffered && buffered_by == _pid -> flush()
  :: else
  fi
}

inline process_fence() { atomic { flush() } }

active proctype store_buffer() {
end:
  do
  :: atomic { buffered -> flush() }
  od
}

inline show_read_index(value) {
  shown_read_index = (value > shown_read_index -> value : shown_read_index)
}

inline ask() { atomic { lock_prefix(); is_owner = (asks == 0); asks++ } }

/* The caller found the header valid. */
inline take(index) {
  assert(shadow_header[SLOT(index)] == TAG(index) && shadow_body[SLOT(index)] == TAG(index));
  shadow_header[SLOT(index)] = INVALID;
}

inline write_body(index) {
  atomic {
    assert(index < real_read_index + SLOTS && real_header[SLOT(index)] == INVALID); /* 5 */
    real_body[SLOT(index)] = TAG(index)
  }
}

inline publish() {
  atomic { assert(first + count > next); next = first + count } /* 1 */
  real_write_index = first + count;
  offset = count;
  do
  :: atomic {
       offset > 0 -> offset--;
       assert(shadow_header[SLOT(first + offset)] == INVALID); /* 4 */
       real_header[SLOT(first + offset)] = TAG(first + offset)
     }
  :: else -> break
  od;
  atomic { /* 6 */
    assert(first + count > doorbell);
    assert(first + count <= consumed || real_header[SLOT(first + count - 1)] == TAG(first + count - 1));
    doorbell = first + count
  }
}

/* With one packet, this is also forward_one. */
inline forward_batch() {
  limit = real_read_index;
  atomic { show_read_index(limit); limit = (reserved < limit + SLOTS -> reserved : limit + SLOTS) }
  do
  :: first + count < limit && shadow_header[SLOT(first + count)] != INVALID ->
       take(first + count);
       count++
  :: else -> break
  od;
  atomic { assert(recorded == first); recorded = recorded + count } /* 3 */
  do
  :: offset < count -> write_body(first + offset); offset++
  :: else -> break
  od;
  if
  :: count > 0 -> committed = recorded; publish()
  :: else
  fi
}

inline drain() {
  atomic {
    assert(draining == 0); /* one owner at a time, so `next` cannot change under it */
    draining++;
    reserved = write_index;
    first = next
  }
  forward_batch();
  atomic { draining--; reserved = 0; first = 0; limit = 0; count = 0 }
}

inline ring_contended() {
  if
  :: !contended -> contended = true; process_fence(); ask()
  :: else
  fi;
  served = is_owner;
  do
  :: served != 0 -> drain(); atomic { lock_prefix(); asks = asks - served; served = asks }
  :: else -> break
  od
}

inline ring() {
  atomic { ringing++; lock_prefix(); is_owner = (asks == 0); asks++ }
  if
  :: is_owner && !contended ->
       drain();
       atomic { assert(!buffered); buffered = true; buffered_by = _pid }
       if
       :: contended -> ask(); ring_contended() /* the check after the plain store */
       :: else
       fi
  :: else -> ring_contended()
  fi;
  atomic { ringing--; is_owner = false }
}

#define RING_LOCALS bool is_owner; byte served, reserved, first, limit, count, offset
#ifdef SERVICE
#define CALLS_RUNTIME (_pid != 1)
#else
#define CALLS_RUNTIME true
#endif

/* Producers share out the packets in every possible way, and reserve before there is room. */
active [PRODUCERS] proctype producer() {
  RING_LOCALS;
  byte mine;
end:
  do
  :: atomic { write_index < PACKETS -> lock_prefix(); mine = write_index; write_index++ }
     if
     :: atomic { CALLS_RUNTIME && mine < real_read_index + SLOTS -> show_read_index(real_read_index) }
     :: !CALLS_RUNTIME && mine < shown_read_index + SLOTS
     fi;
     atomic {
       assert(shadow_header[SLOT(mine)] == INVALID); /* 5 */
       shadow_body[SLOT(mine)] = TAG(mine)
     }
     shadow_header[SLOT(mine)] = TAG(mine);
     if
     :: CALLS_RUNTIME -> ring(); atomic { rung[mine] = true; mine = 0 }
     :: else -> mine = 0
     fi
  od
}

#ifdef SERVICE
/* SimpleProxyQueue::poll. Its hints may be stale by the time that it rings. */
active proctype service() {
  RING_LOCALS;
end:
  do
  :: next < write_index && shadow_header[SLOT(next)] != INVALID && asks == 0 -> ring()
  :: atomic { shown_read_index < real_read_index -> show_read_index(real_read_index) }
  od
}
#endif

/* Takes a packet as soon as its header is valid, and reports progress late and in jumps. */
active proctype gpu() {
end:
  do
  :: atomic {
       real_header[SLOT(consumed)] != INVALID ->
       assert(real_header[SLOT(consumed)] == TAG(consumed)); /* 3 */
       assert(real_body[SLOT(consumed)] == TAG(consumed));
       assert(consumed < real_write_index);
       assert(consumed < committed); /* 7 */
       real_header[SLOT(consumed)] = INVALID;
       consumed++
     }
  :: atomic { real_read_index < consumed -> real_read_index = consumed }
  od
}

#define IN_ORDER (shown_read_index <= real_read_index && real_read_index <= next && next <= write_index)
#define DOORBELL_LOST (ringing == 0 && rung[next])

active proctype invariants() {
  if
  :: atomic { !IN_ORDER -> assert(IN_ORDER) } /* 1 */
  :: atomic { DOORBELL_LOST -> assert(!DOORBELL_LOST) } /* 2 and 8 */
  :: timeout -> assert(consumed == PACKETS && doorbell == PACKETS && asks == 0)
  fi
}
