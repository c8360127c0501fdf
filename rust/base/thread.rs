// SPDX-License-Identifier: GPL-2.0

//! A kernel thread.

use kernel::{
    error::from_err_ptr,
    prelude::*,
    sync::{aref::ARef, Arc},
    task::Task,
};

use crate::sys;

/// What a [`Thread`] does.
pub(crate) trait Job: Send + Sync + 'static {
    /// Works until it is told to stop.
    fn run(&self);

    /// Tells it so. That may come before `run` has begun, which then may never be called.
    fn stop(&self);
}

/// Runs a job until it is dropped, which waits for the job's end.
///
/// # Invariants
///
/// `task` is a kernel thread that has not been through `kthread_stop`.
pub(crate) struct Thread<J: Job> {
    task: ARef<Task>,
    job: Arc<J>,
}

impl<J: Job> Thread<J> {
    /// Starts a thread with this name. The module's exit must drop the result.
    pub(crate) fn spawn(name: &CStr, job: Arc<J>) -> Result<Self> {
        const ANY_NODE: c_int = -1;

        let (data, format) = (Arc::as_ptr(&job).cast_mut().cast(), c"%s".as_char_ptr());
        // SAFETY: The format takes one string. We keep `job` until the thread has ended.
        let task = from_err_ptr(unsafe {
            sys::kthread_create_on_node(Some(run::<J>), data, ANY_NODE, format, name.as_char_ptr())
        })?;
        // SAFETY: A `Task` is a `task_struct`, and this one cannot end before it is woken.
        let task = ARef::from(unsafe { &*task.cast::<Task>() });
        task.wake_up();
        Ok(Self { task, job })
    }
}

impl<J: Job> Drop for Thread<J> {
    fn drop(&mut self) {
        self.job.stop();
        // SAFETY: By the type invariant. With our reference, it may have ended already.
        unsafe { sys::kthread_stop(self.task.as_ptr().cast()) };
    }
}

/// # Safety
///
/// `job` must point to a `J` that outlives the call.
unsafe extern "C" fn run<J: Job>(job: *mut c_void) -> c_int {
    // SAFETY: By the contract.
    unsafe { &*job.cast::<J>() }.run();
    0
}
