//! The differences between instruction set families that the text of an instruction does not show.

use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Family {
    /// gfx900 to gfx90c, the first CDNA included.
    Gfx9,
    Gfx90a,
    Gfx942,
    Gfx950,
    /// RDNA 1.
    Gfx10,
    Gfx10_3,
    Gfx11,
    Gfx12,
}

impl Family {
    pub fn of(processor: &str) -> Result<Self, Error> {
        Ok(match processor.strip_prefix("gfx").unwrap_or_default() {
            "900" | "902" | "904" | "906" | "908" | "909" | "90c" | "9-generic" => Self::Gfx9,
            "90a" => Self::Gfx90a,
            "942" | "9-4-generic" => Self::Gfx942,
            "950" => Self::Gfx950,
            "1010" | "1011" | "1012" | "1013" | "10-1-generic" => Self::Gfx10,
            "1030" | "1031" | "1032" | "1033" | "1034" | "1035" | "1036" | "10-3-generic" => Self::Gfx10_3,
            "1100" | "1101" | "1102" | "1103" | "1150" | "1151" | "1152" | "1153" | "11-generic" => Self::Gfx11,
            "1200" | "1201" | "12-generic" => Self::Gfx12,
            _ => return Err(Error::UnsupportedTarget(processor.to_owned())),
        })
    }

    pub fn is_gfx9(self) -> bool {
        self < Self::Gfx10
    }

    /// 9 to 12.
    pub fn generation(self) -> u8 {
        match self {
            Self::Gfx9 | Self::Gfx90a | Self::Gfx942 | Self::Gfx950 => 9,
            Self::Gfx10 | Self::Gfx10_3 => 10,
            Self::Gfx11 => 11,
            Self::Gfx12 => 12,
        }
    }

    /// Whether the three thread indices share `v0`.
    pub fn packs_thread_ids(self) -> bool {
        !matches!(self, Self::Gfx9 | Self::Gfx10 | Self::Gfx10_3)
    }

    /// Whether a store that is atomic across workgroups differs from a plain one.
    pub fn shows_atomic_stores(self) -> bool {
        matches!(self, Self::Gfx942 | Self::Gfx950 | Self::Gfx12)
    }

    /// Whether a release to other workgroups always has a `buffer_wbl2`. Elsewhere it may be no more than a wait.
    pub fn releases_by_writing_back(self) -> bool {
        matches!(self, Self::Gfx942 | Self::Gfx950)
    }

    /// Shared memory is allocated in multiples of this many bytes.
    pub fn shared_granule(self) -> u32 {
        match self {
            Self::Gfx950 => 1280,
            Self::Gfx10_3 | Self::Gfx11 | Self::Gfx12 => 1024,
            Self::Gfx9 | Self::Gfx90a | Self::Gfx942 | Self::Gfx10 => 512,
        }
    }
}
