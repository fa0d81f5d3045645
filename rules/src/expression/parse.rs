//! Text to rhai's syntax tree.
//!
//! rhai's lexer takes only ASCII names, reserves words that make good tag names (`default`,
//! `switch`), and rounds or wraps long numbers. Such words are swapped for stand-ins first.

use std::sync::Arc;

use millrace_model::settings::Problem;
use millrace_model::{Decimal, Value};
use rhai::{AST, Engine};

const LONGEST: usize = 16 * 1024;
const MOST_BRACKETS: usize = 24;
const MOST_STEPS: usize = 200;
const MOST_LINKS: usize = 128;
/// Numbers this short survive the trip through an `f64`.
const SAFE_DIGITS: usize = 15;
const STAND_IN: &str = "word_";
const KEYWORDS: [&str; 5] = ["true", "false", "if", "else", "in"];

const FOREIGN_SYMBOLS: [(&str, &str); 8] = [
    ("=", "=="),
    ("<>", "!="),
    ("=>", ">="),
    ("=<", "<="),
    ("and", "&&"),
    ("or", "||"),
    ("not", "!"),
    ("xor", "^"),
];

pub enum Word {
    Name(Arc<str>),
    Literal(Value),
}

pub struct Parsed {
    pub ast: AST,
    words: Vec<Word>,
}

impl Parsed {
    pub fn new(text: &str) -> Result<Self, Problem> {
        if text.len() > LONGEST {
            return Err(too_large(format!("is longer than {LONGEST} bytes")));
        }
        let mut swapper = Swapper::default();
        let mut rest = text;
        while !rest.is_empty() {
            rest = &rest[swapper.take(rest)?..];
        }
        let mut engine = Engine::new_raw();
        engine.set_max_expr_depths(MOST_STEPS, MOST_STEPS);
        match engine.compile_expression(&swapper.out) {
            Ok(ast) => Ok(Self { ast, words: swapper.words }),
            Err(error) if *error.0 == rhai::ParseErrorType::ExprTooDeep => {
                Err(too_large(format!("has more than {MOST_STEPS} operators in a row")))
            }
            Err(error) => Err(Problem::new(
                format!("cannot read the expression: {}", swapper.restore(&error.0.to_string())),
                "write one expression, such as `temp > 250 || (running && pressure < 2)`",
            )),
        }
    }

    /// What a variable of the syntax tree stands for.
    pub fn word(&self, variable: &str) -> Option<&Word> {
        self.words.get(variable.strip_prefix(STAND_IN)?.parse::<usize>().ok()?)
    }

    /// Every word that may be the name of a value.
    pub fn names(&self) -> impl Iterator<Item = &Arc<str>> {
        self.words.iter().filter_map(|word| match word {
            Word::Name(name) => Some(name),
            Word::Literal(_) => None,
        })
    }
}

fn too_large(how: String) -> Problem {
    Problem::new(format!("the expression {how}"), "split it into computed tags or several rules")
}

#[derive(Default)]
struct Swapper {
    out: String,
    words: Vec<Word>,
    brackets: usize,
    /// Dots and indices, which rhai follows by recursion without counting them.
    links: usize,
}

impl Swapper {
    /// Copies or swaps the piece that `rest` starts with, and returns its length.
    fn take(&mut self, rest: &str) -> Result<usize, Problem> {
        let piece = &rest[..piece_length(rest)];
        let is_call = rest[piece.len()..].trim_start().starts_with('(');
        if let Some((_, ours)) =
            FOREIGN_SYMBOLS.iter().find(|(it, _)| it.eq_ignore_ascii_case(piece))
        {
            let cause = format!("`{piece}` is not an operator here");
            return Err(Problem::new(cause, format!("write `{ours}` for `{piece}`")));
        }
        self.links += usize::from(matches!(piece, "." | "["));
        if self.links > MOST_LINKS {
            return Err(too_large(format!("has more than {MOST_LINKS} dots and square brackets")));
        }
        match piece.chars().next().unwrap_or(' ') {
            '(' | '[' | '{' if self.brackets == MOST_BRACKETS => {
                return Err(too_large(format!("nests more than {MOST_BRACKETS} brackets")));
            }
            '(' | '[' | '{' => self.brackets += 1,
            ')' | ']' | '}' => self.brackets = self.brackets.saturating_sub(1),
            // To rhai, `<-` is one symbol.
            '-' if self.out.ends_with('<') => self.out.push(' '),
            '/' if piece == "//" => {
                let remedy = "divide with `/`, and start a comment with ` #`";
                return Err(Problem::new("`//` is not an operator here", remedy));
            }
            '\'' if piece.len() > 1 && piece.ends_with('\'') => {
                self.swap(Word::Literal(piece[1..piece.len() - 1].into()));
                return Ok(piece.len());
            }
            '0'..='9' => {
                if let Some(number) = long_number(piece) {
                    self.swap(Word::Literal(number));
                    return Ok(piece.len());
                }
            }
            first if is_word(first) && !is_call && !KEYWORDS.contains(&piece) => {
                self.swap(Word::Name(piece.into()));
                return Ok(piece.len());
            }
            _ => {}
        }
        self.out.push_str(piece);
        Ok(piece.len())
    }

    fn swap(&mut self, word: Word) {
        self.out.push_str(&format!(" {STAND_IN}{} ", self.words.len()));
        self.words.push(word);
    }

    fn restore(&self, message: &str) -> String {
        self.words.iter().enumerate().rev().fold(message.to_owned(), |message, (index, word)| {
            let written = match word {
                Word::Name(name) => name.to_string(),
                Word::Literal(value) => value.to_string(),
            };
            message.replace(&format!("{STAND_IN}{index}"), &written)
        })
    }
}

fn is_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// The length of the first word, number, quoted text or symbol.
fn piece_length(text: &str) -> usize {
    const SYMBOLS: [&str; 9] = ["..=", "==", "!=", "<=", ">=", "<>", "=>", "=<", "//"];
    let word_length = |text: &str| text.find(|letter| !is_word(letter)).unwrap_or(text.len());
    match text.chars().next() {
        Some(quote @ ('"' | '\'')) => {
            let mut escaped = true;
            let end = text.find(|letter| {
                let ends = letter == quote && !escaped;
                escaped = letter == '\\' && !escaped;
                ends
            });
            end.map_or(text.len(), |end| end + 1)
        }
        Some('0'..='9') => {
            let whole = word_length(text);
            match text[whole..].strip_prefix('.') {
                Some(fraction) if fraction.starts_with(|digit: char| digit.is_ascii_digit()) => {
                    whole + 1 + word_length(fraction)
                }
                _ => whole,
            }
        }
        Some(first) if is_word(first) => word_length(text),
        first => match SYMBOLS.iter().find(|symbol| text.starts_with(*symbol)) {
            Some(symbol) => symbol.len(),
            None => first.map_or(0, char::len_utf8),
        },
    }
}

fn long_number(written: &str) -> Option<Value> {
    let digits = (written.len() > SAFE_DIGITS).then(|| written.replace('_', "").to_lowercase())?;
    let whole = match digits.split_at_checked(2) {
        Some(("0x", digits)) => u64::from_str_radix(digits, 16),
        Some(("0o", digits)) => u64::from_str_radix(digits, 8),
        Some(("0b", digits)) => u64::from_str_radix(digits, 2),
        _ => digits.parse(),
    };
    whole.map(Value::UInt).ok().or(Decimal::from_str_exact(&digits).map(Value::Decimal).ok())
}
