use std::sync::Arc;

const PAGE_ITEMS: usize = if cfg!(test) { 4 } else { 128 };
const SHELF_PAGES: usize = if cfg!(test) { 3 } else { 256 };
const SHELF_ITEMS: usize = PAGE_ITEMS * SHELF_PAGES;

type Page<T> = Arc<Vec<T>>;

/// A vector whose clones share their pages, and copy one only to change it.
#[derive(Debug, Clone)]
pub(crate) struct SharedVec<T> {
    shelves: Vec<Arc<Vec<Page<T>>>>,
    len: usize,
}

impl<T> Default for SharedVec<T> {
    fn default() -> Self {
        Self { shelves: Vec::new(), len: 0 }
    }
}

impl<T: Clone> SharedVec<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn get(&self, place: usize) -> Option<&T> {
        (place < self.len).then(|| &self[place])
    }

    pub fn push(&mut self, item: T) {
        let place = self.len;
        if place.is_multiple_of(SHELF_ITEMS) {
            self.shelves.push(Arc::default());
        }
        let shelf = Arc::make_mut(&mut self.shelves[place / SHELF_ITEMS]);
        if place.is_multiple_of(PAGE_ITEMS) {
            shelf.push(Arc::new(Vec::with_capacity(PAGE_ITEMS)));
        }
        Arc::make_mut(&mut shelf[place / PAGE_ITEMS % SHELF_PAGES]).push(item);
        self.len += 1;
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.shelves.iter().flat_map(|shelf| shelf.iter()).flat_map(|page| page.iter())
    }
}

impl<T> std::ops::Index<usize> for SharedVec<T> {
    type Output = T;

    fn index(&self, place: usize) -> &T {
        &self.shelves[place / SHELF_ITEMS][place / PAGE_ITEMS % SHELF_PAGES][place % PAGE_ITEMS]
    }
}

impl<T: Clone> std::ops::IndexMut<usize> for SharedVec<T> {
    fn index_mut(&mut self, place: usize) -> &mut T {
        let shelf = Arc::make_mut(&mut self.shelves[place / SHELF_ITEMS]);
        &mut Arc::make_mut(&mut shelf[place / PAGE_ITEMS % SHELF_PAGES])[place % PAGE_ITEMS]
    }
}

/// A set of small numbers whose clones share their pages.
#[derive(Debug, Clone, Default)]
pub(crate) struct SharedBits(SharedVec<u64>);

impl SharedBits {
    pub fn set(&mut self, number: u32, is_member: bool) {
        let (word, bit) = ((number / u64::BITS) as usize, number % u64::BITS);
        while self.0.len() <= word {
            self.0.push(0);
        }
        self.0[word] = self.0[word] & !(1 << bit) | u64::from(is_member) << bit;
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> {
        let words = (0..).zip(self.0.iter()).filter(|&(_, &word)| word != 0);
        words.flat_map(|(place, word)| {
            (0..u64::BITS).filter(move |bit| word >> bit & 1 != 0).map(move |bit| place * u64::BITS + bit)
        })
    }
}
