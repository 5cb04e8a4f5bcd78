/* Each thread has a lane: a range of chunks, claimed one at a time by compare-and-swap. A thread empties its own
 * lane, which gives it the same data at every launch and so a warm cache, and then takes from the others.
 *
 * A thread reads the job only after it has claimed a chunk, and the job ends only when every claimed chunk is
 * done. So the job can live on the caller's stack, and the caller never waits for a worker that is late. */
#include "exec/pool.h"

#include "exec/runtime_calls.h"
#include "exec/safepoints.h"
#include "exec/stage.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <string.h>
#include <time.h>

static const double SPIN_US = 100;   /* how long an idle worker or a waiting caller spins before it sleeps */
static const double WAKE_NS = 60000; /* the least work that is worth the system call to wake a worker */
enum { SPINS_PER_LOOK = 64, NAP_NS = 50000 };

enum { NO_FAILURE = INT32_MAX, INTERRUPTED = -1 };

typedef struct Job {
    /* Constant while the job runs. */
    Stage stage;
    int64_t begin, end, chunk_trips;
    int lanes;
    unsigned forks;               /* the value of pool.forks when the job began */
    _Atomic int32_t failed_chunk; /* written under pool.failure_lock */

    alignas(FALSE_SHARING_BYTES) _Atomic int32_t unfinished;
    HeldPrints prints;

    /* The failure of `failed_chunk`, under pool.failure_lock. */
    alignas(FALSE_SHARING_BYTES) int status;
    Slot failure[FRAME_VALUES];
} Job;

typedef struct {
    alignas(FALSE_SHARING_BYTES) _Atomic uint64_t chunks; /* end << 32 | next */
    Job *job;                                             /* valid for whoever has claimed a chunk here */

    alignas(FALSE_SHARING_BYTES) _Atomic bool asleep;
    pthread_mutex_t lock;
    pthread_cond_t wake;
} Lane;

static struct {
    _Atomic int threads; /* the most threads that a job may use, the caller included */
    _Atomic bool busy;

    /* These two belong to whoever set `busy`. */
    int started;        /* lanes that have a thread; lane 0 is the caller's */
    Ticks last_refusal; /* when a job last ran inline because the workers slept */

    unsigned forks; /* the number of forks that have led to this process */
    pthread_mutex_t failure_lock;
    Lane lanes[MOST_THREADS];
} pool = {.threads = 1, .started = 1, .failure_lock = PTHREAD_MUTEX_INITIALIZER};

static bool has_chunks(uint64_t chunks) { return (uint32_t)chunks < chunks >> 32; }

/* Returns the chunk claimed, or -1. Acquires what run_on_pool published. */
static int32_t claim(Lane *lane) {
    uint64_t chunks = atomic_load_explicit(&lane->chunks, memory_order_relaxed);
    while (has_chunks(chunks))
        if (atomic_compare_exchange_weak_explicit(&lane->chunks, &chunks, chunks + 1, memory_order_acquire,
                                                  memory_order_relaxed))
            return (int32_t)(uint32_t)chunks;
    return -1;
}

bool job_is_abandoned(const Frame *frame) {
    return atomic_load_explicit(&frame->job->failed_chunk, memory_order_relaxed) < frame->chunk;
}

HeldPrints *prints_of(Job *job) { return &job->prints; }

COLD static void record_failure(Job *job, int32_t chunk, int status, const Frame *frame) {
    pthread_mutex_lock(&pool.failure_lock);
    if (chunk < atomic_load_explicit(&job->failed_chunk, memory_order_relaxed)) {
        atomic_store_explicit(&job->failed_chunk, chunk, memory_order_relaxed);
        job->status = status;
        memcpy(job->failure, frame->values, sizeof job->failure);
    }
    pthread_mutex_unlock(&pool.failure_lock);
}

/* Returns the iterations run. */
static int64_t run_chunk(Job *job, int32_t chunk, Frame *frame) {
    frame->chunk = chunk;
    if (unlikely(job_is_abandoned(frame)))
        return 0;
    int64_t begin = job->begin + chunk * job->chunk_trips, trips = Py_MIN(job->end - begin, job->chunk_trips);
    int status = run_span(&job->stage, job->stage.shared, frame, begin, begin + trips);
    if (unlikely(status != STATUS_OK)) {
        /* The caller abandons a chunk while holding the GIL only when a signal handler or a print has raised. */
        bool interrupted = status == STATUS_ABANDONED && !frame->on_worker && !frame->released && PyErr_Occurred();
        record_failure(job, interrupted ? INTERRUPTED : chunk, status, frame);
    }
    return trips;
}

/* Runs `chunk`, which this thread has claimed, and then every chunk that it can claim, starting from its own lane.
 * Returns the number of iterations run. The job may no longer exist once this returns. */
static int64_t work_through(Job *job, int own, int32_t chunk, Frame *frame) {
    int64_t trips = 0;
    int32_t finished = 0;
    frame->job = job;
    for (int visited = 0, lane = own; visited < job->lanes; chunk = claim(&pool.lanes[lane])) {
        if (chunk >= 0) {
            trips += run_chunk(job, chunk, frame);
            finished++;
        } else if (++visited < job->lanes) {
            lane = lane + 1 < job->lanes ? lane + 1 : 0;
        } else {
            break;
        }
    }
    frame->job = NULL;
    /* Publishes the chunks' stores and any failure to the caller. */
    atomic_fetch_sub_explicit(&job->unfinished, finished, memory_order_release);
    return trips;
}

static void sleep_until_published(Lane *lane) {
    pthread_mutex_lock(&lane->lock);
    /* This pairs with the fence in run_on_pool: either that thread sees this flag, or this thread sees the chunks. */
    atomic_store(&lane->asleep, true);
    while (atomic_load(&lane->asleep) && !has_chunks(atomic_load(&lane->chunks)))
        pthread_cond_wait(&lane->wake, &lane->lock);
    atomic_store(&lane->asleep, false);
    pthread_mutex_unlock(&lane->lock);
}

static void wake(Lane *lane) {
    pthread_mutex_lock(&lane->lock);
    atomic_store(&lane->asleep, false);
    pthread_mutex_unlock(&lane->lock);
    pthread_cond_signal(&lane->wake);
}

static int32_t await_chunk(Lane *lane) {
    for (;;) {
        Ticks deadline = clock_now() + ticks_from_us(SPIN_US);
        do {
            for (int spin = 0; spin < SPINS_PER_LOOK; spin++) {
                int32_t chunk = claim(lane);
                if (chunk >= 0)
                    return chunk;
                relax_processor();
            }
            sched_yield(); /* if there are more threads than cores, another thread may have work to do */
        } while (clock_now() < deadline);
        sleep_until_published(lane);
    }
}

static void *work_forever(void *own_lane) {
    Lane *lane = own_lane;
    Frame frame;
    open_frame(&frame, NULL);
    frame.on_worker = true;
    for (;;) {
        int32_t chunk = await_chunk(lane);
        work_through(lane->job, (int)(lane - pool.lanes), chunk, &frame);
    }
    return NULL;
}

/* If the system refuses a thread, the pool works with those it has. */
COLD static void start_workers(int lanes) {
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous); /* signals are for Python's threads */
    for (; pool.started < lanes; pool.started++) {
        Lane *lane = &pool.lanes[pool.started];
        pthread_mutex_init(&lane->lock, NULL);
        pthread_cond_init(&lane->wake, NULL);
        pthread_t thread;
        if (pthread_create(&thread, NULL, work_forever, lane) != 0)
            break;
        pthread_detach(thread);
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

/* One short job is not worth waking the workers for, but a quick succession of them is. */
static bool worth_waking(double ns) {
    Ticks now = clock_now();
    bool follows_another = now - pool.last_refusal < ticks_from_us(SPIN_US);
    pool.last_refusal = now;
    return ns > WAKE_NS || follows_another;
}

int reserve_pool(int wanted, double ns) {
    int lanes = Py_MIN(wanted, atomic_load_explicit(&pool.threads, memory_order_relaxed));
    if (lanes < 2 || atomic_exchange_explicit(&pool.busy, true, memory_order_acquire))
        return 1;
    bool awake = pool.started > 1 && !atomic_load_explicit(&pool.lanes[1].asleep, memory_order_relaxed);
    if (!awake && !worth_waking(ns))
        lanes = 1;
    if (unlikely(pool.started < lanes))
        start_workers(lanes);
    lanes = Py_MIN(lanes, pool.started);
    if (lanes < 2)
        atomic_store_explicit(&pool.busy, false, memory_order_release);
    return lanes;
}

static void await_workers(Job *job, Frame *frame) {
    Ticks deadline = 0;
    for (unsigned spin = 1; atomic_load_explicit(&job->unfinished, memory_order_acquire); spin++) {
        relax_processor();
        if (spin % SPINS_PER_LOOK)
            continue;
        if (!deadline)
            deadline = clock_now() + ticks_from_us(SPIN_US);
        if (clock_now() < deadline) {
            sched_yield();
            continue;
        }
        if (job->forks != pool.forks)
            return; /* a signal handler forked, and the poll that ran it has failed the job */
        int32_t failed = atomic_load_explicit(&job->failed_chunk, memory_order_relaxed);
        if (failed != INTERRUPTED &&
            ((holds_too_many_prints(&job->prints) && show_held_prints(frame, &job->prints, failed)) ||
             poll_launch(frame)))
            record_failure(job, INTERRUPTED, STATUS_ABANDONED, frame);
        nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
    }
}

int run_on_pool(Frame *frame, const Stage *stage, int64_t begin, int64_t end, int64_t chunk_trips, int lanes,
                CostSample *sample) {
    int32_t chunks = (int32_t)((end - begin - 1) / chunk_trips + 1);
    Job job;
    job.stage = *stage;
    job.begin = begin;
    job.end = end;
    job.chunk_trips = chunk_trips;
    job.lanes = lanes = Py_MIN(lanes, chunks);
    job.forks = pool.forks;
    atomic_init(&job.failed_chunk, NO_FAILURE);
    atomic_init(&job.unfinished, chunks);
    job.prints = (HeldPrints){.chunks = chunks};

    /* Each release store publishes the job, and all that the caller wrote before it. Chunk 0 is the caller's. */
    for (int lane = lanes - 1; lane >= 0; lane--) {
        uint64_t first = lane ? (uint64_t)(chunks * lane / lanes) : 1, last = (uint64_t)(chunks * (lane + 1) / lanes);
        pool.lanes[lane].job = &job;
        atomic_store_explicit(&pool.lanes[lane].chunks, last << 32 | first, memory_order_release);
    }
    atomic_thread_fence(memory_order_seq_cst);
    for (int lane = 1; lane < lanes; lane++)
        if (atomic_load_explicit(&pool.lanes[lane].asleep, memory_order_relaxed))
            wake(&pool.lanes[lane]);

    Ticks start = clock_now();
    sample->trips = work_through(&job, 0, 0, frame);
    sample->ticks = clock_now() - start;
    await_workers(&job, frame);
    atomic_store_explicit(&pool.busy, false, memory_order_release);

    /* On one thread, the iterations after a failure would not have run, so their prints are dropped. */
    int32_t failed = atomic_load_explicit(&job.failed_chunk, memory_order_relaxed);
    if (unlikely(has_held_prints(&job.prints)) &&
        show_held_prints(frame, &job.prints, failed == INTERRUPTED ? NO_FAILURE : failed))
        return STATUS_ABANDONED;
    if (likely(failed == NO_FAILURE))
        return STATUS_OK;
    memcpy(frame->values, job.failure, sizeof job.failure);
    return job.status;
}

/* Only the forking thread exists in the child, and one of the vanished threads may have held any of the locks. */
static void reset_after_fork(void) {
    memset(pool.lanes, 0, sizeof(Lane) * (size_t)pool.started);
    pool.started = 1;
    pool.forks++;
    pthread_mutex_init(&pool.failure_lock, NULL);
    atomic_store(&pool.busy, false);
}

static PyObject *py_set_threads(PyObject *Py_UNUSED(module), PyObject *count) {
    long threads = PyLong_AsLong(count);
    if (PyErr_Occurred())
        return NULL;
    atomic_store(&pool.threads, (int)Py_MAX(1, Py_MIN(threads, MOST_THREADS)));
    Py_RETURN_NONE;
}

/* This symbol is exported because threadpoolctl recognises a library by its symbols. */
Py_EXPORTED_SYMBOL int lightrt_pool_threads(void) { return atomic_load(&pool.threads); }

static PyObject *py_get_threads(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    return PyLong_FromLong(lightrt_pool_threads());
}

static PyMethodDef functions[] = {
    {"set_threads", py_set_threads, METH_O, NULL},
    {"get_threads", py_get_threads, METH_NOARGS, NULL},
    {0},
};

int pool_init(PyObject *module) {
    if (pthread_atfork(NULL, NULL, reset_after_fork) != 0) {
        PyErr_NoMemory();
        return -1;
    }
    return PyModule_AddFunctions(module, functions) || PyModule_AddIntMacro(module, MOST_THREADS);
}
