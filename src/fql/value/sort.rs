//! A stable merge sort whose comparison may fail. The standard one cannot be stopped, and may panic
//! on an order that is not total.

use std::cmp::Ordering;
use std::mem;

use super::Value;
use crate::fql::Result;
use crate::limits;

const INSERTION_LIMIT: usize = 12;

/// Sorts small handles, such as indexes. After an error `items` holds no meaningful order.
pub fn sort_by<T: Copy>(
    items: &mut [T],
    mut compare: impl FnMut(T, T) -> Result<Ordering>,
) -> Result<()> {
    merge_sort(items, &mut Vec::with_capacity(items.len() / 2), &mut compare)
}

/// In ascending FQL order.
pub fn sort_values(mut values: Vec<Value>) -> Result<Vec<Value>> {
    let mut order: Vec<usize> = (0..values.len()).collect();
    sort_by(&mut order, |left, right| values[left].compare(&values[right]))?;
    Ok(order.into_iter().map(|index| mem::take(&mut values[index])).collect())
}

fn merge_sort<T: Copy>(
    items: &mut [T],
    buffer: &mut Vec<T>,
    compare: &mut impl FnMut(T, T) -> Result<Ordering>,
) -> Result<()> {
    if items.len() <= INSERTION_LIMIT {
        limits::check()?;
        for end in 1..items.len() {
            let (item, mut place) = (items[end], end);
            while place > 0 && compare(items[place - 1], item)?.is_gt() {
                items[place] = items[place - 1];
                place -= 1;
            }
            items[place] = item;
        }
        return Ok(());
    }
    let middle = items.len() / 2;
    merge_sort(&mut items[..middle], buffer, compare)?;
    merge_sort(&mut items[middle..], buffer, compare)?;
    if compare(items[middle - 1], items[middle])?.is_le() {
        return Ok(());
    }
    buffer.clear();
    buffer.extend_from_slice(&items[..middle]);
    let (mut left, mut right, mut next) = (0, middle, 0);
    while left < middle && right < items.len() {
        let take_right = compare(buffer[left], items[right])?.is_gt();
        items[next] = if take_right { items[right] } else { buffer[left] };
        right += usize::from(take_right);
        left += usize::from(!take_right);
        next += 1;
    }
    items[next..right].copy_from_slice(&buffer[left..]);
    Ok(limits::check()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_standard_stable_sort() {
        let mut random = fastrand::Rng::with_seed(3);
        for length in 0..300 {
            let mut items: Vec<_> = (0..length).map(|index| (random.u8(..9), index)).collect();
            let mut expected = items.clone();
            expected.sort_by_key(|item| item.0);
            sort_by(&mut items, |left, right| Ok(left.0.cmp(&right.0))).unwrap();
            assert_eq!(items, expected);
        }
    }
}
