"""A SMILES string to a graph of atoms, with the nine features of OGB's molecule sets (Hu et al. 2020)."""

from functools import cache
from typing import Any

import numpy as np

from ..errors import InputError, TooLargeError, brief
from ..extras import require
from .whole import WholeGraph

MAX_LENGTH = 2000
ATOM_CODES = (119, 5, 12, 12, 10, 6, 6, 2, 2)
"""How many codes each feature has: element, chirality, bonds, charge, hydrogens, radical electrons,
hybridisation, aromatic, in a ring. Of the first seven, the last code stands for anything else."""
_CHIRALITY = {"CHI_UNSPECIFIED": 0, "CHI_TETRAHEDRAL_CW": 1, "CHI_TETRAHEDRAL_CCW": 2, "CHI_OTHER": 3}
_HYBRIDISATION = {"SP": 0, "SP2": 1, "SP3": 2, "SP3D": 3, "SP3D2": 4}


@cache
def rdkit() -> Any:
    require("chem")
    import rdkit.Chem.Scaffolds.MurckoScaffold
    import rdkit.rdBase

    return rdkit


def parse(text: str) -> Any:
    """RDKit's molecule."""
    library, text = rdkit(), text.strip()
    if len(text) > MAX_LENGTH:
        raise TooLargeError(f"smiles: found {len(text):,} characters, expected at most {MAX_LENGTH:,}")
    # RDKit takes whatever follows a space for a name, and stops at a character that it doesn't know.
    plain = text.isascii() and text.isprintable() and " " not in text
    with library.rdBase.BlockLogs():
        molecule = library.Chem.MolFromSmiles(text) if plain else None
    if molecule is None or not molecule.GetNumAtoms():
        raise InputError(f"smiles: found {brief(text)}, expected a valid molecule, such as 'CC(=O)O'")
    return molecule


def from_smiles(text: str) -> WholeGraph:
    molecule = parse(text)
    atoms = [molecule.GetAtomWithIdx(index) for index in range(molecule.GetNumAtoms())]
    codes, other = np.array([_codes(atom) for atom in atoms]), np.array(ATOM_CODES) - 1
    x = np.where((codes < 0) | (codes > other), other, codes).astype(np.float32)
    bonds = map(molecule.GetBondWithIdx, range(molecule.GetNumBonds()))
    pairs = [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in bonds]
    return WholeGraph.of(x, np.array(pairs, np.int64).reshape(-1, 2))


def _codes(atom: Any) -> tuple[int, ...]:
    return (
        atom.GetAtomicNum() - 1,
        _CHIRALITY.get(atom.GetChiralTag().name, -1),
        atom.GetTotalDegree(),
        atom.GetFormalCharge() + 5,
        atom.GetTotalNumHs(),
        atom.GetNumRadicalElectrons(),
        _HYBRIDISATION.get(atom.GetHybridization().name, -1),
        atom.GetIsAromatic(),
        atom.IsInRing(),
    )
