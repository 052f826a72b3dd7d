//! Pages of a list that is filtered after it is read.

/// How many more times a page may read, to find rows that pass its filter.
const FILTERED_READS: usize = 10;

/// How many rows each read for one page asks for.
pub(crate) fn read_sizes(limit: usize) -> impl Iterator<Item = usize> {
    [limit].into_iter().chain([100; FILTERED_READS])
}
