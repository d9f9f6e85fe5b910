//! How a routine shares the work on one large item.

/// A piece of work that any thread may do.
pub type Task<'a> = Box<dyn FnOnce() + Send + 'a>;

/// The threads of the caller. A routine cuts its work by the sizes alone, so that its result does
/// not depend on how many there are.
pub trait Threads: Sync {
    /// Returns once all of `tasks` have run.
    fn run(&self, tasks: Vec<Task<'_>>);
}

/// The calling thread and no other.
pub struct Alone;

impl Threads for Alone {
    fn run(&self, tasks: Vec<Task<'_>>) {
        tasks.into_iter().for_each(|task| task());
    }
}

impl dyn Threads + '_ {
    /// Calls `task` on each item. A single one costs no more than the call.
    pub(crate) fn for_each<T: Send>(
        &self,
        items: impl Iterator<Item = T>,
        task: impl Fn(T) + Sync,
    ) {
        let (mut items, task) = (items.peekable(), &task);
        let Some(first) = items.next() else { return };
        if items.peek().is_none() {
            return task(first);
        }
        let boxed = |item| Box::new(move || task(item)) as Task<'_>;
        self.run(std::iter::once(first).chain(items).map(boxed).collect());
    }
}
