//! Lists of targets, as people paste them from Python, CMake, a shell or a log.

use anygpu_binary::{Code, CudaCode, CudaScope};
use anygpu_device::{AmdCodeTarget, Error, Result};
use std::collections::BTreeSet;

pub fn parse(list: &str) -> Result<BTreeSet<Code>> {
    // A whole assignment may have been pasted, such as TORCH_CUDA_ARCH_LIST="8.0 9.0".
    let is_variable = |name: &str| name.trim().bytes().all(|byte| byte.is_ascii_uppercase() || b"_-".contains(&byte));
    let values = list.split_once('=').filter(|(name, _)| is_variable(name)).map_or(list, |(_, values)| values);
    let is_separator = |c: char| c.is_whitespace() || ",;[](){}'\"`‘’“”\u{feff}".contains(c);
    let mut codes = BTreeSet::new();
    for word in values.split(is_separator).filter(|word| !word.is_empty()) {
        codes.extend(parse_word(word).map_err(|error| error.within("cannot read the list of code"))?);
    }
    if codes.is_empty() {
        return Err(Error::new("the list of code is empty").hint(EXAMPLES));
    }
    Ok(codes)
}

const EXAMPLES: &str = "write targets like sm_86, compute_80, 8.0+PTX, gfx1100 or gfx90a:xnack-";

fn parse_word(word: &str) -> Result<Vec<Code>> {
    let lower = word.to_ascii_lowercase();
    if lower == "amdgcnspirv" {
        return Ok(vec![Code::SpirV]);
    }
    if lower.starts_with("gfx") {
        return Ok(vec![Code::Amd(lower.parse::<AmdCodeTarget>()?.checked()?)]);
    }
    let codes = parse_cuda(&lower).ok_or_else(|| Error::new(format!("`{word}` is not a target")).hint(EXAMPLES))?;
    Ok(codes.into_iter().map(Code::Cuda).collect())
}

fn parse_cuda(word: &str) -> Option<Vec<CudaCode>> {
    const CUBIN: &[bool] = &[false];
    const PTX: &[bool] = &[true];
    const BOTH: &[bool] = &[false, true];
    let (name, kinds) = [("+ptx", BOTH), ("-real", CUBIN), ("-virtual", PTX)]
        .into_iter()
        .find_map(|(suffix, kinds)| Some((word.strip_suffix(suffix)?, Some(kinds))))
        .unwrap_or((word, None));
    let (number, usual_kinds) = match (name.strip_prefix("compute"), name.strip_prefix("sm"), name.split_once('.')) {
        (Some(number), ..) => (number.to_owned(), PTX),
        (_, Some(number), _) => (number.to_owned(), CUBIN),
        (.., Some((major, minor))) if minor.trim_end_matches(['a', 'f']).len() == 1 => {
            (format!("{major}{minor}"), CUBIN)
        }
        // CMake's plain `86` means both.
        _ => (name.to_owned(), BOTH),
    };
    let code = CudaCode::from_suffix(number.trim_start_matches('_'), false)?;
    let oldest = match code.scope {
        CudaScope::Baseline => 2,
        CudaScope::Exact => 9,
        CudaScope::Family => 10,
    };
    let kinds = kinds.unwrap_or(usual_kinds).iter();
    (code.capability.major >= oldest).then(|| kinds.map(|&is_ptx| CudaCode { is_ptx, ..code }).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(list: &str) -> Result<String> {
        Ok(parse(list)?.iter().map(Code::to_string).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn lists_as_people_paste_them() {
        for (list, codes) in [
            ("['sm_75', 'sm_80', 'compute_80']", "sm_75 sm_80 compute_80"),
            ("7.5;8.0+PTX", "sm_75 sm_80 compute_80"),
            ("TORCH_CUDA_ARCH_LIST=\"9.0a 12.0f\"\r\n", "sm_90a sm_120f"),
            ("75-real;80-virtual;86", "sm_75 sm_86 compute_80 compute_86"),
            ("sm_90a,SM_100F", "sm_90a sm_100f"),
            ("gfx1100 gfx90a:xnack-,gfx11-generic", "gfx90a:xnack- gfx1100 gfx11-generic"),
        ] {
            assert_eq!(read(list).unwrap(), codes);
        }
    }

    #[test]
    fn a_bad_word_is_named() {
        for word in ["sm_8", "sm_80a", "8.10", "ampere", "gfx1199", "gfx90a:xnak-", "sm_99999"] {
            assert!(read(&format!("sm_80 {word}")).unwrap_err().message.contains(word), "{word}");
        }
        assert!(read("gfx1100:xnack-").unwrap_err().message.ends_with("gfx1100 has no xnack feature"));
        assert!(read("[]").is_err());
    }

    #[test]
    fn random_lists_are_refused_or_read_back_alike() {
        let pieces: Vec<_> =
            "sm_|compute_|gfx|8|9|0|11|00|.|a|f|+PTX|-real|:xnack-|-generic|;| |'|=|é|\x1b".split('|').collect();
        let inputs = std::env::var("FUZZ_INPUTS").map_or(20_000, |count| count.parse().unwrap());
        let mut accepted = 0;
        for seed in 0..inputs {
            let mut random = fastrand::Rng::with_seed(seed);
            let list: String = (0..random.usize(..7)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            match read(&list).inspect(|_| accepted += 1) {
                Ok(codes) => assert_eq!(read(&codes).as_ref(), Ok(&codes), "{list:?}"),
                Err(error) => assert!(!error.message.contains(char::is_control), "{list:?}"),
            }
        }
        assert!(accepted > 0);
    }
}
