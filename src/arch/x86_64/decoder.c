#include "arch/x86_64/decoder.h"

static ZydisDecoder decoder;

__attribute__((constructor)) static void decoder_init(void)
{
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
}

bool decoder_decode(const uint8_t *bytes, size_t size, struct decoded *out)
{
    return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &out->info, out->operands));
}

bool decoder_decode_head(const uint8_t *bytes, size_t size, ZydisDecodedInstruction *out)
{
    return ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, size, out));
}

ZydisRegister decoder_whole_register(ZydisRegister part)
{
    return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
}

const char *decoder_mnemonic_name(ZydisMnemonic mnemonic)
{
    return ZydisMnemonicGetString(mnemonic);
}

const char *decoder_register_name(ZydisRegister name)
{
    return ZydisRegisterGetString(name);
}
