//! Walks up a domain name.

/// `a.b.example`, `b.example`, `example`.
pub(crate) fn name_and_ancestors(name: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(name), |name| name.split_once('.').map(|(_, parent)| parent))
}
