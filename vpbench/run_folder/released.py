"""What runs of release 6c244b9 stored in place of the built-in plugins' revisions."""

#: The `source` hash of each built-in plugin in that release. All were at revision 1.
SOURCES_OF_REVISION_1 = {
    "36eeb38f623cf320cee2e160fe3d6f65",  # asr-bn
    "ea25a6aac08a55f8d201b528bd9a90cc",  # asr-bn-published
    "3eb827914701f1ce9e37fdc5e5f0aca1",  # batch-mean
    "6b53455e3b2ed511f95362267a44dd6d",  # command
    "ae42c842aa1ae229f24496d9bcbf5a13",  # gra
    "9905e06f4f9990ee5e283775b1cae927",  # knn-vc
    "311babe786cc48af74b3dbef280da84c",  # mcadams
    "77e197b03b027e9210a1240a21130077",  # mi-fgsm
    "f37c20706c4be27d92e833e9abf8ad18",  # precomputed
    "c7c6abb00dc42a82ddc2aec708e6ac9c",  # private-knn-vc
    "cacf3a86dacf40a693ecb36ea2d7c89d",  # v-cloak
    "e27ae703da5a4d143491ebb07b782f51",  # fusion
    "583f24b708b9cc2410fd17e8517c5534",  # grl, target-classifier
    "3ad9ad4ac30dcc55f7bedb2b12001945",  # lazy-informed
    "8948619d169c02ab5a47933023fd9386",  # semi-informed
    "fc4885506de52d4a4c861b851b663b99",  # ecapa
    "c0f2e54bf16950a9c322206457b55731",  # ge2e
    "c27fe0969342e521f2fcb2df7db9ad2c",  # harmonics
    "21db36903b8b5f25b6a71de68783553b",  # speechbrain
    "5efb0987cf6744660390c04f0d0de3c8",  # ssl
    "6873566323942935837dae84f2fa4dcb",  # whisper-stats
    "8c866188efaea05219e9554052de8364",  # aac, mp3, opus
    "f740b4269d15004b149062924bda2955",  # the purifiers of filters.py
    "3ed1866353ffc190e2a45ff620232992",  # restore
    "04a280beebc83da04f1f620b9987ca98",  # ctc-wer
    "55d05c22d31ba5ad230368af6eed44ab",  # gvd
    "30e617870439a002ab7a7e1830d104c2",  # pesq
    "a57595417ffb1e37858719c8a0bf207f",  # pitch-correlation
    "4ad7bffd0ddf3a652b94bfb1d85b5db2",  # snr
    "5c88f4fd0ce54940024a7c558a6ea015",  # stoi
    "fd0faac2c0ee2f33f3a57e3cd6c5aa9a",  # wer
}
