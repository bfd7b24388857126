//! One stable sort for lists of any type. Each use of the standard one adds about 5 KB to the binary.

use std::cmp::Ordering;

pub fn ascending<T: Ord>(items: &mut [T]) {
    by(items, T::cmp);
}

pub fn by_key<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    by(items, |left, right| key(left).cmp(&key(right)));
}

pub fn by<T>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering) {
    if items.len() < 2 {
        return;
    }
    let order = sorted_indexes(items.len(), &|left, right| compare(&items[left], &items[right]));
    arrange(order, &mut |left, right| items.swap(left, right));
}

#[inline(never)]
fn sorted_indexes(length: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut order = Vec::from_iter(0..length);
    order.sort_by(|&left, &right| compare(left, right));
    order
}

/// Brings the item that is now at `order[place]` to `place`, one cycle after another.
#[inline(never)]
fn arrange(mut order: Vec<usize>, swap: &mut dyn FnMut(usize, usize)) {
    for start in 0..order.len() {
        let mut place = start;
        while order[place] != start {
            let source = std::mem::replace(&mut order[place], place);
            swap(place, source);
            place = source;
        }
        order[place] = place;
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_gives_the_order_of_the_standard_stable_sort() {
        let mut random = fastrand::Rng::with_seed(3);
        for length in 0..200 {
            let mut ours = Vec::from_iter((0..length).map(|place| (random.u8(..20), place)));
            let mut theirs = ours.clone();
            super::by_key(&mut ours, |item| item.0);
            theirs.sort_by_key(|item| item.0);
            assert_eq!(ours, theirs);
        }
    }
}
