//! The start that two sequences share.

/// How many items are equal in both, counted from the first.
pub fn common_length<Item: PartialEq>(
    left: impl IntoIterator<Item = Item>,
    right: impl IntoIterator<Item = Item>,
) -> usize {
    left.into_iter().zip(right).take_while(|(left, right)| left == right).count()
}
