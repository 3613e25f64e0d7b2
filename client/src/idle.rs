//! A small cache of things that hold a descriptor: connections to DataNodes, and local replicas.
//!
//! Nothing stays much longer than its lifetime, even in a client that has gone quiet: a descriptor left open would
//! keep a deleted replica's space in use. The task that sees to this runs only while the cache holds something.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

pub(crate) struct IdleCache<K, V> {
    state: Arc<Mutex<State<K, V>>>,
    capacity: usize,
    lifetime: Duration,
}

struct State<K, V> {
    /// Oldest first.
    entries: VecDeque<Entry<K, V>>,
    sweeping: bool,
}

struct Entry<K, V> {
    key: K,
    value: V,
    expiry: Instant,
}

impl<K: PartialEq + Send + 'static, V: Send + 'static> IdleCache<K, V> {
    pub(crate) fn new(capacity: usize, lifetime: Duration) -> Self {
        let state = State { entries: VecDeque::new(), sweeping: false };
        IdleCache { state: Arc::new(Mutex::new(state)), capacity, lifetime }
    }

    /// Adds a value, beside any others of the same key. A full cache drops its oldest.
    pub(crate) fn put(&self, key: K, value: V) {
        self.add(&mut self.state.lock(), key, value);
    }

    fn add(&self, state: &mut State<K, V>, key: K, value: V) {
        if state.entries.len() == self.capacity {
            state.entries.pop_front();
        }
        state.entries.push_back(Entry { key, value, expiry: Instant::now() + self.lifetime });
        if !std::mem::replace(&mut state.sweeping, true) {
            tokio::spawn(sweep(Arc::downgrade(&self.state)));
        }
    }

    /// Removes and returns the newest value of this key.
    pub(crate) fn take(&self, key: &K) -> Option<V> {
        let mut state = self.state.lock();
        let index = state.entries.iter().rposition(|entry| entry.key == *key)?;
        state.entries.remove(index).map(|entry| entry.value)
    }

    /// A copy of the newest value of this key. Its life is not prolonged.
    pub(crate) fn get(&self, key: &K) -> Option<V>
    where
        V: Clone,
    {
        self.state.lock().newest(key).cloned()
    }

    /// Like [`get`](Self::get), but adds a value if there is none.
    pub(crate) fn get_or_put(&self, key: &K, make: impl FnOnce() -> V) -> V
    where
        K: Clone,
        V: Clone,
    {
        let mut state = self.state.lock();
        state.newest(key).cloned().unwrap_or_else(|| {
            let value = make();
            self.add(&mut state, key.clone(), value.clone());
            value
        })
    }
}

async fn sweep<K, V>(state: Weak<Mutex<State<K, V>>>) {
    while let Some(next_expiry) = state.upgrade().and_then(|state| state.lock().drop_expired(Instant::now())) {
        sleep_until(next_expiry).await;
    }
}

impl<K, V> State<K, V> {
    fn newest(&self, key: &K) -> Option<&V>
    where
        K: PartialEq,
    {
        self.entries.iter().rfind(|entry| entry.key == *key).map(|entry| &entry.value)
    }

    /// Returns when to sweep again, if anything is left.
    fn drop_expired(&mut self, now: Instant) -> Option<Instant> {
        self.entries.retain(|entry| entry.expiry > now);
        self.sweeping = !self.entries.is_empty();
        self.entries.front().map(|entry| entry.expiry)
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot;
    use tokio::time::timeout;

    use super::*;

    #[tokio::test]
    async fn the_newest_is_taken_first_and_the_oldest_makes_room() {
        let cache = IdleCache::new(2, Duration::from_secs(60));
        (1..=3).for_each(|value| cache.put("node", value));
        assert_eq!(cache.take(&"other"), None);
        assert_eq!([cache.take(&"node"), cache.take(&"node"), cache.take(&"node")], [Some(3), Some(2), None]);
    }

    #[tokio::test]
    async fn values_are_dropped_without_any_further_call() {
        let cache = IdleCache::new(2, Duration::from_millis(1));
        for _sweeper_starts_again in 0..2 {
            let (value, dropped) = oneshot::channel::<()>();
            cache.put("node", value);
            assert!(timeout(Duration::from_secs(30), dropped).await.is_ok());
        }
    }
}
