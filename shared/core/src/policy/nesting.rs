//! How deeply a policy file nests. It is measured on the tokens, since a tree that is too deep overflows the stack.

use toml_parser::Source;
use toml_parser::lexer::TokenKind;

/// Counts each part of a key, from the top of the file, and each list.
pub(super) const DEEPEST: usize = 16;

/// The offset at which the file first nests too deeply.
pub(super) fn too_deep_at(text: &str) -> Option<usize> {
    // The depth of the section's heading, then of each open list or table, and whether that holds keys.
    let mut open = vec![(0, true)];
    let mut depth = 1;
    let mut in_key = true;
    let mut in_heading = false;
    for token in Source::new(text).lex() {
        let is_top = open.len() == 1;
        match token.kind() {
            TokenKind::Dot if in_key => depth += 1,
            TokenKind::Equals => in_key = false,
            TokenKind::LeftSquareBracket if is_top && in_key => {
                in_heading = true;
                depth = 1;
            }
            TokenKind::RightSquareBracket if in_heading => open[0].0 = depth,
            kind @ (TokenKind::LeftSquareBracket | TokenKind::LeftCurlyBracket) => {
                in_key = kind == TokenKind::LeftCurlyBracket;
                open.push((depth, in_key));
                depth += 1;
            }
            TokenKind::RightSquareBracket | TokenKind::RightCurlyBracket if !is_top => {
                depth = open.pop()?.0;
                in_key = false;
            }
            kind if kind == TokenKind::Comma || (kind == TokenKind::Newline && is_top) => {
                let (outer, holds_keys) = *open.last()?;
                depth = outer + 1;
                in_key = holds_keys;
                in_heading = false;
            }
            _ => {}
        }
        if depth > DEEPEST {
            return Some(token.span().start());
        }
    }
    None
}
