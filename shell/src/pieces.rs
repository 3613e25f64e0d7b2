//! Files as streams of pieces whose failures name the file, one file at a time or several in a row.

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt, TryStreamExt};

use crate::failure::{IS_A_DIRECTORY, Result};
use crate::item::Item;
use crate::location::Kind;
use crate::stream::Source;

/// Hides the round trips of many small files. Each file that is opened early holds one piece in memory.
const FILES_AHEAD: usize = 16;

pub(crate) type Pieces = BoxStream<'static, Result<Bytes>>;

pub(crate) fn of_source(source: Source, shown: &str) -> Pieces {
    let shown = shown.to_owned();
    let next = async |mut source: Source| source.next().await.map(|piece| piece.map(|piece| (piece, source)));
    stream::try_unfold(source, next).map_err(move |fault| fault.at(&shown)).boxed()
}

pub(crate) fn of_standard_input() -> Pieces {
    of_source(Source::standard_input(), "-")
}

pub(crate) async fn of_file(item: &Item, verify_checksums: bool) -> Result<Pieces> {
    if item.found()?.kind == Kind::Directory {
        return Err(item.failure(IS_A_DIRECTORY));
    }
    Ok(of_source(Source::open(&item.location, verify_checksums).await.map_err(item.blame())?, &item.shown))
}

/// Each file's pieces, in order. Tasks open the next files and read their first pieces meanwhile, since the consumer
/// may wait on a pager for longer than a DataNode would.
pub(crate) fn of_each(items: Vec<Item>, verify_checksums: bool) -> impl Stream<Item = (Item, Pieces)> + Send {
    let open = move |item: Item| {
        tokio::spawn(async move {
            let pieces = match of_file(&item, verify_checksums).await {
                Ok(mut rest) => match rest.next().await {
                    Some(first) => stream::iter([first]).chain(rest).boxed(),
                    None => stream::empty().boxed(),
                },
                Err(failure) => stream::iter([Err(failure)]).boxed(),
            };
            (item, pieces)
        })
    };
    stream::iter(items).map(open).buffered(FILES_AHEAD).map(|opened| opened.expect("opening a file does not panic"))
}
