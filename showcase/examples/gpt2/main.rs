//! Continues a text with GPT-2, whose cache of keys and values is updated in place.

mod checkpoint;
mod model;

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use checkpoint::Checkpoint;
use clap::Parser;
use tanjit::files::Bundle;
use tanjit::prelude::*;
use tanjit::random;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Continues a text with GPT-2.
#[derive(Parser)]
struct Arguments {
    /// The text to continue
    prompt: String,
    /// A folder, or the name of a GPT-2 on the model hub
    #[arg(long, default_value = "distilbert/distilgpt2")]
    model: String,
    /// The most tokens to add
    #[arg(long, default_value = "64")]
    tokens: NonZeroUsize,
    /// 0 always takes the likeliest token, and 1 draws from the model's own distribution
    #[arg(long, default_value_t = 0.7)]
    temperature: f32,
    /// The seed of the draws
    #[arg(long, default_value_t = 0)]
    seed: i64,
    /// How many times to generate the text; only the first time compiles
    #[arg(long, default_value = "1")]
    repeat: NonZeroUsize,
    /// Save the tokens, the logits of each new one, and the times at which they came, as .npz
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
}

/// The next token, as an array of one, and the next key.
fn choose((logits, temperature, key): (Array, Array, Array)) -> (Array, Array) {
    let keys = random::split(&key, 2);
    let draw = || random::categorical(&keys.at(0), &(&logits / &temperature), -1, &[]);
    let token = cond(temperature.gt(0), draw, || logits.argmax_over(0));
    (token.expand_dims(0), keys.at(1))
}

fn run(arguments: &Arguments) -> Result<()> {
    let Checkpoint { model, sizes, tokenizer, end } = Checkpoint::load(&arguments.model)?;
    let mut prompt = tokenizer.encode(&*arguments.prompt, false)?.get_ids().to_vec();
    if prompt.is_empty() {
        prompt.push(end);
    }
    let (given, most) = (prompt.len(), sizes.positions);
    if given >= most {
        return Err(format!("expected a prompt of fewer than {most} tokens, found {given}").into());
    }
    let room = most.min(given.saturating_add(arguments.tokens.get()));

    // `forward` is compiled twice: for the whole prompt, and for one token.
    let (forward, choose) = (jit(model::forward), jit(choose));
    let (temperature, mut record) = (Array::scalar(arguments.temperature), Bundle::new());
    for round in 0..arguments.repeat.get() {
        print!("{}", arguments.prompt);
        let (start, mut stream) = (Instant::now(), tokenizer.decode_stream(true));
        let (mut text, mut all_logits, mut times) = (prompt.clone(), Vec::new(), Vec::new());
        let (mut caches, mut key) = (model.caches(room), random::key(arguments.seed));
        let mut unread = Array::from_slice(&prompt, &[given]).astype(DType::I64);
        while text.len() < room {
            let position = Array::scalar((text.len() - unread.size()) as i64);
            let logits;
            // The caches are passed by value, which donates them; the weights are only lent.
            (caches, logits) = forward.try_call((&model, caches, unread, position))?;
            (unread, key) = choose.try_call((&logits, &temperature, key))?;
            let token = unread.item();
            text.push(token);
            times.push(start.elapsed().as_secs_f64());
            all_logits.extend(arguments.record.is_some().then_some(logits));
            if token == end {
                break;
            }
            write!(std::io::stdout(), "{}", stream.step(token)?.unwrap_or_default())?;
            std::io::stdout().flush()?;
        }
        println!();
        report(&times);
        record.insert(&format!("seconds.{round}"), Array::from_slice(&times, &[times.len()]))?;
        if round == 0 && arguments.record.is_some() {
            record.insert("tokens", Array::from_slice(&text, &[text.len()]))?;
            record.insert("logits", stack(all_logits, 0))?;
        }
    }
    Ok(arguments.record.iter().try_for_each(|path| record.save(path))?)
}

/// Prints the speed, given the time at which each token came.
fn report(times: &[f64]) {
    eprint!("first token after {:.0} ms", 1e3 * times[0]);
    match times {
        [first, .., last] => {
            eprintln!(", then {:.1} a second", (times.len() - 1) as f64 / (last - first))
        }
        _ => eprintln!(),
    }
}

fn main() -> ExitCode {
    let outcome = run(&Arguments::parse()).inspect_err(|error| eprintln!("error: {error}"));
    if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
