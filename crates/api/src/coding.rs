//! Content codings: choosing one from `Accept-Encoding`, and applying it.

use std::io::{self, Write};

use hyper::HeaderMap;
use hyper::header::ACCEPT_ENCODING;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Coding {
    Zstd,
    Gzip,
    Brotli,
    Identity,
}

impl Coding {
    /// Cheapest to make first, which settles a tie.
    const PREFERRED: [Self; 4] = [Self::Zstd, Self::Gzip, Self::Brotli, Self::Identity];

    pub fn token(self) -> &'static str {
        match self {
            Self::Zstd => "zstd",
            Self::Gzip => "gzip",
            Self::Brotli => "br",
            Self::Identity => "identity",
        }
    }

    /// The coding that the client weighs highest. One that accepts none gets plain text, not a 406.
    pub fn negotiate(headers: &HeaderMap) -> Self {
        let (mut weights, mut of_others) = ([None; Self::PREFERRED.len()], 0.0);
        let lists = headers.get_all(ACCEPT_ENCODING).iter().filter_map(|value| value.to_str().ok());
        for offer in lists.flat_map(|list| list.split(',')) {
            let (token, weight) = offer.split_once(';').unwrap_or((offer, "q=1"));
            let weight: f32 = weight.split_once('=').and_then(|(_, number)| number.trim().parse().ok()).unwrap_or(0.0);
            match Self::PREFERRED.iter().position(|coding| coding.token().eq_ignore_ascii_case(token.trim())) {
                Some(place) => weights[place] = Some(weight),
                None if token.trim() == "*" => of_others = weight,
                None => {}
            }
        }
        let weighed = Self::PREFERRED.into_iter().zip(weights.map(|weight| weight.unwrap_or(of_others)));
        weighed.fold((Self::Identity, 0.0), |best, next| if next.1 > best.1 { next } else { best }).0
    }

    /// At low levels: on rows, the default ones take several times as long to save a few percent.
    pub fn encode(self, plain: Vec<u8>) -> io::Result<Vec<u8>> {
        let packed = || Vec::with_capacity(plain.len() / 4);
        match self {
            Self::Identity => Ok(plain),
            Self::Zstd => zstd::bulk::compress(&plain, 1),
            Self::Gzip => {
                let mut encoder = flate2::write::GzEncoder::new(packed(), flate2::Compression::new(2));
                encoder.write_all(&plain)?;
                encoder.finish()
            }
            Self::Brotli => {
                let params = brotli::enc::BrotliEncoderParams { quality: 2, lgwin: 18, ..Default::default() };
                let mut body = packed();
                brotli::BrotliCompress(&mut plain.as_slice(), &mut body, &params).map(|_| body)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_the_clients_weights() {
        let cases = [
            ("", Coding::Identity),
            ("deflate, GZIP", Coding::Gzip),
            ("gzip, deflate, br, zstd", Coding::Zstd),
            ("zstd;q=0.2, br ; q=0.9, gzip;q=0.5", Coding::Brotli),
            ("gzip;q=0", Coding::Identity),
            ("gzip;q=0.5, identity", Coding::Identity),
            ("*", Coding::Zstd),
            ("zstd;q=0, *", Coding::Gzip),
            ("identity;q=0", Coding::Identity),
            ("gzip;q=NaN, br;q", Coding::Identity),
        ];
        for (header, expected) in cases {
            let headers = HeaderMap::from_iter([(ACCEPT_ENCODING, header.parse().unwrap())]);
            assert_eq!(Coding::negotiate(&headers), expected, "{header}");
        }
    }
}
