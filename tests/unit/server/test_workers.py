"""Fair queueing and the limits of a job, with real threads."""

import threading
from functools import partial
from types import SimpleNamespace

import pytest

from gaussstream.pipeline.work_limit import WorkLimitExceeded, check_work_limit
from gaussstream.server.workers import MAX_INLINE_SECONDS, Job, Scheduler, WorkerPool


def create_connection(**virtual_times):
    return SimpleNamespace(is_closed=False, virtual_times=virtual_times)


async def test_jobs_run_in_order_of_virtual_finish_time():
    pool, queued_event, order = WorkerPool("test", 1), threading.Event(), []
    pool.submit(Job(create_connection(), queued_event.wait), 0)
    jobs = []
    for name, used_seconds, estimated_seconds in ("heavy user", 9, 1), ("long job", 0, 5), ("short job", 0, 1):
        jobs.append(Job(create_connection(test=used_seconds), partial(order.append, name)))
        pool.submit(jobs[-1], estimated_seconds)
    queued_event.set()
    for job in jobs:
        await job.wait_for_result()
    pool.close()
    assert order == ["short job", "long job", "heavy user"]


async def test_a_prefetched_job_is_aborted_at_its_limit():
    started_event, thread_names = threading.Event(), []

    def run_until_aborted():
        thread_names.append(threading.current_thread().name)
        started_event.set()
        while True:
            check_work_limit()

    connection = create_connection()
    scheduler = Scheduler([connection])
    job = Job(connection, run_until_aborted, is_inline=True, max_seconds=MAX_INLINE_SECONDS)
    scheduler.start_slice(job, MAX_INLINE_SECONDS, is_prefetch=True)
    assert started_event.wait(60)
    with pytest.raises(WorkLimitExceeded):
        await job.wait_for_result()
    scheduler.close()
    assert thread_names == ["gaussstream-prefetch"]


async def test_a_closed_connections_job_is_skipped():
    connection = create_connection()
    job = Job(connection, partial(pytest.fail, "the job ran"), is_inline=True)
    connection.is_closed = True
    with pytest.raises(ConnectionResetError):
        await job.wait_for_result()
