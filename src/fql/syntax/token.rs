//! Tokens and keywords.

use crate::fql::Span;

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: TokenKind,
    pub span: Span,
    pub starts_line: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    Name,
    Keyword(Keyword),
    /// A name with the `::` after it.
    Namespace,
    /// A name with the `@` before it.
    Parameter,
    Underscore,
    Int,
    Float,
    Duration,
    /// With its quotes.
    String,
    Backtick,
    TemplateText,
    /// `${`, which an ordinary `}` closes.
    TemplateOpen,
    OpenParenthesis,
    CloseParenthesis,
    OpenBracket,
    CloseBracket,
    OpenBrace,
    CloseBrace,
    Comma,
    Colon,
    Dot,
    DotDot,
    Ellipsis,
    Question,
    QuestionDot,
    Coalesce,
    Tilde,
    Arrow,
    Send,
    Assign,
    PlusAssign,
    MinusAssign,
    StarAssign,
    SlashAssign,
    Plus,
    Minus,
    Star,
    Slash,
    Percent,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Matches,
    NotMatches,
    AndSign,
    OrSign,
    NotSign,
    End,
}

impl TokenKind {
    pub fn is_word(self) -> bool {
        matches!(self, Self::Name | Self::Keyword(_))
    }

    /// Whether it can name a variable.
    pub fn is_name(self) -> bool {
        match self {
            Self::Keyword(keyword) => !keyword.is_reserved(),
            other => other == Self::Name,
        }
    }

    pub fn is_assignment(self) -> bool {
        use TokenKind::{Assign, MinusAssign, PlusAssign, SlashAssign, StarAssign};
        matches!(self, Assign | PlusAssign | MinusAssign | StarAssign | SlashAssign)
    }
}

impl From<Keyword> for TokenKind {
    fn from(keyword: Keyword) -> Self {
        Self::Keyword(keyword)
    }
}

macro_rules! keywords {
    (reserved: $($reserved:ident $reserved_text:literal)*; soft: $($soft:ident $soft_text:literal)*;) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Keyword {
            $($reserved,)*
            $($soft,)*
        }

        impl Keyword {
            pub fn from_word(word: &str) -> Option<Self> {
                let mut buffer = [0; "AGGREGATE".len()];
                let upper = buffer.get_mut(..word.len())?;
                upper.copy_from_slice(word.as_bytes());
                upper.make_ascii_uppercase();
                match &*upper {
                    $($reserved_text => Some(Self::$reserved),)*
                    $($soft_text => Some(Self::$soft),)*
                    _ => None,
                }
            }

            /// Never a variable or parameter, though it may name a property or a function.
            pub fn is_reserved(self) -> bool {
                matches!(self, $(Self::$reserved)|*)
            }
        }
    };
}

keywords! {
    reserved:
        Return b"RETURN" Dispatch b"DISPATCH" Delete b"DELETE" Query b"QUERY" Using b"USING"
        None b"NONE" Null b"NULL" Let b"LET" Var b"VAR" Use b"USE" Waitfor b"WAITFOR" While b"WHILE"
        Do b"DO" In b"IN" Like b"LIKE" Not b"NOT" For b"FOR" True b"TRUE" False b"FALSE"
        Match b"MATCH" When b"WHEN" Func b"FUNC";
    soft:
        And b"AND" Or b"OR" As b"AS" Distinct b"DISTINCT" Filter b"FILTER" Sort b"SORT"
        Limit b"LIMIT" Collect b"COLLECT" Count b"COUNT" Asc b"ASC" Desc b"DESC" Into b"INTO"
        Keep b"KEEP" With b"WITH" All b"ALL" Any b"ANY" At b"AT" Least b"LEAST"
        Aggregate b"AGGREGATE" Event b"EVENT" Timeout b"TIMEOUT" Options b"OPTIONS" Every b"EVERY"
        Backoff b"BACKOFF" Jitter b"JITTER" Exists b"EXISTS" Value b"VALUE" One b"ONE"
        Trigger b"TRIGGER" On b"ON" Error b"ERROR" Fail b"FAIL" Retry b"RETRY" Delay b"DELAY";
}
